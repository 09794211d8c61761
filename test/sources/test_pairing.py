"""`ftm pair`, and the bridge over TLS."""

import base64
import hashlib
import re
import socket
import ssl
import stat
from urllib.parse import parse_qs, urlsplit

import pytest
from support.bridge import refusal
from support.commands import ftm
from support.outlet import Collector, line, until

from ftm_localization.errors import FtmError
from ftm_localization.sources import phone_link
from ftm_localization.sources.bridge import PhoneBridge
from ftm_localization.sources.pairing import default_path, new_pairing_text, pairing_for
from ftm_localization.sources.settings import BridgeSettings

ON_A_NETWORK = "192.0.2.1"  # only ever named, never connected to


@pytest.fixture(autouse=True)
def at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "walk.jsonl").write_bytes(line())


@pytest.fixture
def pair(capsys):
    def link_fields(options=""):
        assert ftm(f"pair --host robot.local 127.0.0.1 {options}") == 0
        return parse_qs(urlsplit(re.search(r"ftm://\S+", capsys.readouterr().out)[0]).query)

    return link_fields


def test_the_link_has_the_secret_and_the_pin_of_what_the_bridge_shows(pair, start):
    fields = pair("--port 6000")
    assert (fields["host"], fields["port"]) == (["robot.local", "127.0.0.1"], ["6000"])
    rig = start(secret_file=str(default_path()))
    tls = ssl.create_default_context()
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    with tls.wrap_socket(rig.connect()) as phone:
        digest = hashlib.sha256(phone.getpeercert(binary_form=True)).digest()
        assert digest == base64.urlsafe_b64decode(fields["pin"][0] + "=")
        phone.sendall(line(secret=fields["secret"][0]))
        until(lambda: rig.scans)
    with tls.wrap_socket(rig.connect()) as stranger:
        stranger.sendall(line("stranger", secret="a guess at the secret"))
        assert "secret is wrong" in refusal(stranger)


def test_the_file_is_private_and_is_kept_until_it_is_renewed(pair):
    first = pair()
    assert stat.S_IMODE(default_path().stat().st_mode) == 0o600
    assert pair() == first
    default_path().chmod(0o644)
    renewed = pair("--renew")
    assert renewed["secret"] != first["secret"] and renewed["pin"] != first["pin"]
    assert stat.S_IMODE(default_path().stat().st_mode) == 0o600


def test_another_file_is_never_replaced(tmp_path, capsys):
    key = new_pairing_text().partition("\n")[2]
    for text in ("bssid,x,y\n", key):
        (tmp_path / "mine").write_text(text)
        assert ftm("pair --host robot -o mine --renew") == 2
        assert (tmp_path / "mine").read_text() == text
        assert "not a file of ftm pair" in capsys.readouterr().err


def test_on_a_network_a_certificate_is_needed_and_that_of_ftm_pair_is_found(pair, tmp_path):
    with pytest.raises(FtmError, match="run ftm pair"):
        pairing_for(ON_A_NETWORK, "")
    (tmp_path / "bare").write_text("correct horse battery")
    with pytest.raises(FtmError, match="unencrypted"):
        pairing_for(ON_A_NETWORK, "bare")
    (secret,) = pair()["secret"]
    assert pairing_for(ON_A_NETWORK, "").secret == secret
    assert not pairing_for("127.0.0.1", "").certificate


def test_send_speaks_tls_and_trusts_only_its_own_certificate(pair, start, capsys):
    pair("-o ours.pem")
    pair("-o theirs.pem")
    rig = start(secret_file="ours.pem")
    send = f"send walk.jsonl --port {rig.bridge.port}"
    assert ftm(f"{send} --secret-file ours.pem") == 0
    assert ftm(f"{send} --secret-file theirs.pem") == 2
    assert "its certificate is not the one" in capsys.readouterr().err
    assert ftm(send) == 2
    assert len(rig.scans) == 1
    until(lambda: sum("no TLS connection" in warning for warning in rig.warnings) == 2)


def test_a_stalled_handshake_is_dropped(pair, start, monkeypatch):
    monkeypatch.setattr(phone_link, "GREETING_TIMEOUT_S", 0.2)
    pair("-o ours.pem")
    assert start(secret_file="ours.pem").connect().recv(1, socket.MSG_WAITALL) == b""


@pytest.mark.parametrize("kept", [100, -60])
def test_a_file_that_is_cut_short_is_named(tmp_path, kept):
    (tmp_path / "cut.pem").write_text(new_pairing_text()[:kept])
    with pytest.raises(FtmError, match=r"cut\.pem: its certificate or key is damaged"):
        PhoneBridge(Collector(), BridgeSettings(port=0, secret_file="cut.pem"))
