"""Build one version of Kubernetes' servers, for `compare` and `pytest --real-scheduler`.

It prints the folder to put on PATH, which has kube-apiserver, kube-scheduler and
kube-controller-manager. Each version is built once, which needs Go.
"""

import argparse

from kubesched_cli.render.terminal import tell


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "release", metavar="VERSION", help="your cluster's version, from `kubectl version`"
    )


def run(args: argparse.Namespace) -> int:
    from kubesched_deploy.control_plane import servers
    from kubesched_deploy.releases import Release

    print(servers(Release.parse(args.release), tell))
    return 0
