"""The settings of the sources."""

from __future__ import annotations

from dataclasses import dataclass

from ftm_localization.formats.settings import FORMATS, DeviceSettings
from ftm_localization.settings import Settings, setting

DETECT_FORMAT = "auto"


@dataclass(frozen=True)
class BridgeSettings(Settings):
    host: str = setting(
        "127.0.0.1", "The address of the phone bridge. Any but loopback needs ftm pair."
    )
    port: int = setting(5740, "The TCP port of the phone bridge.", low=0, high=65535)
    secret_file: str = setting(
        "",
        "A file of ftm pair, or on loopback a bare secret. Off loopback the default is the file "
        "that ftm pair writes by default.",
        is_path=True,
    )


@dataclass(frozen=True)
class PaceSettings(Settings):
    rate: float = setting(
        1.0, "How many times real time a recording plays. 0 is as fast as it is taken.", low=0.0
    )


@dataclass(frozen=True)
class IwSettings(Settings):
    interface: str = setting("wlan0", "The Wi-Fi interface that iw ranges with.")
    iw_path: str = setting(
        "iw", "The iw executable, such as a copy that has CAP_NET_ADMIN.", is_path=True
    )
    iw_targets: tuple[str, ...] = setting(
        (), "The APs to range to, as lines of iw's target file. Empty to find them with iw scan."
    )
    iw_period: float = setting(
        0.5, "The least time between two rounds of ranging.", unit="s", low=0.0, high=60.0
    )
    iw_scan_period: float = setting(
        20.0, "The time between two searches for APs.", unit="s", low=0.0, high=3600.0
    )


@dataclass(frozen=True)
class Esp32Settings(Settings):
    serial_port: str = setting("/dev/ttyUSB0", "The serial port of the ESP32's console.")
    baud_rate: int = setting(115200, "The speed of that port.", low=300, high=12_000_000)
    esp32_ssids: tuple[str, ...] = setting(
        (), "The networks that the ESP32 ranges to. Empty for all that advertise FTM."
    )
    esp32_frames: int = setting(
        8,
        "The FTM frames of one session: 8, 16, 24, 32 or 64. More are steadier and take longer.",
        low=8,
        high=64,
    )


@dataclass(frozen=True)
class SourceSettings(Esp32Settings, IwSettings, BridgeSettings, DeviceSettings):
    source: str = setting(
        "phone", "Where live ranges come from.", choices=("phone", "iw", "esp32", "stdin")
    )
    format: str = setting(
        DETECT_FORMAT,
        "The format of standard input, or of the driver's recording.",
        choices=(DETECT_FORMAT, *FORMATS),
    )

    @property
    def known_format(self) -> str | None:
        return None if self.format == DETECT_FORMAT else self.format


@dataclass(frozen=True)
class RecordSettings(SourceSettings):
    duration: float = setting(0.0, "When to stop. 0 is at Ctrl-C.", unit="s", low=0.0)
