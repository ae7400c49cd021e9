"""Records the traces again. Run it in tests/: python -m support.conformance CHECKOUT"""

import argparse
from pathlib import Path

from support.conformance import recordings

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("checkout", type=Path, help="a checkout of kube-scheduler-wasm-extension")
checkout = parser.parse_args().checkout
if not (checkout / "guest" / "testdata").is_dir():
    parser.error(f"{checkout} is not a checkout of kube-scheduler-wasm-extension")
for guest in recordings.GUESTS:
    path = recordings.path(guest)
    path.write_text(recordings.record(checkout, guest), encoding="utf-8", newline="\n")
    print(f"recorded {path}")
