"""Looking at a worker as Prometheus or a probe would."""

import re
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]
HOSTILE = ("</script><img src=x onerror=alert(1)>", 'a"} 1\ntouchline_ready{b="\\', "日本語 {{x}}")


def address_of(worker):
    worker.wait_for_log("serving metrics at")
    return re.search(r"serving metrics at http://(\S+)/metrics", worker.log)[1]


def get(address, path, method="GET"):
    """The status and the body."""
    try:
        request = Request(f"http://{address}{path}", method=method)
        response = build_opener(ProxyHandler({})).open(request, timeout=30)
    except HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.read().decode()


def samples(text, name, **labels):
    """The labels and value of each sample that has this name and these labels."""
    return [
        (sample.labels, sample.value)
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]


def total(address, name, **labels):
    return sum(value for _, value in samples(get(address, "/metrics")[1], name, **labels))
