import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses topics that ask for large records, as managed clusters do. */
public class SizePolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        if (Integer.parseInt(request.configs().getOrDefault("max.message.bytes", "0")) > 8 << 20) {
            throw new PolicyViolationException("max.message.bytes must not be above 8388608");
        }
    }

    public void configure(Map<String, ?> configs) {}

    public void close() {}
}
