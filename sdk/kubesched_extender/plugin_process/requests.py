"""Turns a request's pod into what a guest receives."""

import msgspec

from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import RequestFailed, RequestOutcome
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests.checking import Checker
from kubesched_scheduler.manifests.limits import MAX_DEPTH, TOO_DEEP, too_deep
from kubesched_scheduler.manifests.objects import check_object, encoded
from kubesched_scheduler.manifests.problems import FieldError, format_path, quote


def read_pod(raw: bytes) -> ApiObject:
    # The API server has already filled in the defaults.
    checker = Checker(defaults=False)
    try:
        value = msgspec.json.decode(raw)
        if too_deep(value, MAX_DEPTH - 1):
            raise RequestFailed(RequestOutcome.MALFORMED, f"Pod: {TOO_DEEP}")
        pod = encoded(check_object(checker, value, "Pod", ("Pod",)))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RequestFailed(RequestOutcome.MALFORMED, f"Pod: {error}") from error
    except FieldError as error:
        raise RequestFailed(
            RequestOutcome.UNUSABLE, f"{format_path(error.path)}: {error}"
        ) from error
    except RecursionError:
        raise RequestFailed(RequestOutcome.MALFORMED, TOO_DEEP) from None
    for message, key in {(field.message, str(field.path[-1])) for field in checker.unknown}:
        log.warn_once(
            f"this kubesched has no field {quote(key)} in {message}: plugins cannot see it"
        )
    return pod
