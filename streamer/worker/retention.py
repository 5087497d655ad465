"""What to do when the next record to read is no longer in the topic."""

import logging

from touchline.models.errors import TouchlineError
from touchline.streamer.worker.processor import Processor

log = logging.getLogger(__name__)


def resume_after_loss(processor: Processor, number: int, skip_lost: bool) -> None:
    """Raise if records were lost, unless `skip_lost`. Otherwise unload the partition to reread."""
    admin, retry, count = processor.admin, processor.backoff.retry, processor.fingerprint.partitions
    retry(processor.check_topic)
    wanted = processor.partitions[number].position.offset
    first = retry(lambda: admin.first_offsets(count))[number]
    end = retry(lambda: admin.end_offsets(count))[number]
    if not first <= wanted <= end:
        where = f"partition {number} of {admin.input}"
        if wanted < first:
            loss = f"offsets {wanted} to {first - 1} of {where} were lost to retention, unread"
        else:
            loss = f"Kafka lost offsets {end} to {wanted - 1} of {where} after they were read"
        if not skip_lost:
            raise TouchlineError(
                f"{loss}. To go on without them, run `touchline run --skip-lost` once. To count "
                "them, send the whole history to a new TOUCHLINE_NAMESPACE"
            )
        log.warning("%s; skipping them", loss)
        # After a truncation any record may be new. Those read twice are duplicates or late.
        processor.skip_to(number, first)
    processor.partitions.pop(number, None)
