"""ftm pair"""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

from ftm_localization.errors import FtmError
from ftm_localization.sources.settings import BridgeSettings

HELP = "make a secret and a certificate for the phone bridge, and show the code that pairs a phone"
EXAMPLE = "ftm pair --host 192.168.1.20"

_GET_ADDRESS, _ADDRESS_BYTES = 0x8915, slice(20, 24)  # SIOCGIFADDR, and its place in the answer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="the driver's secret_file, which is made unless it exists. "
        "Default: ~/.config/ftm_localization/pairing.pem",
    )
    parser.add_argument(
        "--host",
        nargs="+",
        help="where phones reach the driver, tried in turn. Default: this machine's addresses",
    )
    parser.add_argument(
        "--port", type=int, default=BridgeSettings().port, help="Default: %(default)s"
    )
    parser.add_argument(
        "--renew", action="store_true", help="replace the file, so that every phone must pair again"
    )


def run(args: argparse.Namespace) -> None:
    import qrcode

    from ftm_localization.formats.atomic import atomic_write
    from ftm_localization.sources.pairing import (
        default_path,
        is_pairing_file,
        new_pairing_text,
        read_pairing,
    )

    port, hosts = BridgeSettings(port=args.port).port, args.host or _own_addresses()
    path = args.output or default_path()
    if path.exists() and not is_pairing_file(path):
        raise FtmError(f"{path}: exists and is not a file of ftm pair; choose another name")
    if args.renew or not path.exists():
        umask = os.umask(0o077)
        try:
            with atomic_write(path) as stream:
                os.fchmod(stream.fileno(), 0o600)  # the file that it replaces may be open to all
                stream.write(new_pairing_text().encode())
        finally:
            os.umask(umask)
    pairing = read_pairing(str(path))
    pairing.server_tls()  # no phone is to be paired with a file that the driver will refuse
    link = pairing.link(hosts, port)
    code = qrcode.QRCode(error_correction=qrcode.ERROR_CORRECT_L, border=2)
    code.add_data(link)
    code.print_ascii(tty=sys.stdout.isatty(), invert=True)
    print(f"Point the phone's camera at the code, or paste this link into the app:\n{link}")
    print(f"Whoever has either can send ranges. The secret and the certificate are in {path}.")
    option = f" secret_file:={path}" if args.output else ""
    print(f"Start the driver with host:=0.0.0.0{option}")


def _own_addresses() -> list[str]:
    addresses = []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for _, interface in socket.if_nameindex():
            with contextlib.suppress(OSError):  # it has no address
                answer = fcntl.ioctl(handle, _GET_ADDRESS, struct.pack("256s", interface.encode()))
                addresses.append(socket.inet_ntoa(answer[_ADDRESS_BYTES]))
    if reachable := [address for address in addresses if not address.startswith("127.")]:
        return reachable
    raise FtmError("this machine is on no network: join the phone's, or give --host")
