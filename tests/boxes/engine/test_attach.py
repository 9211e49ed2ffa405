"""Each way of reaching an engine leads, through a relay of the test's own, to the real test engine."""

import asyncio
import contextlib
import datetime
import ipaddress
import os
import shutil
import ssl
import struct

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.base.errors import HelseError, UnavailableError
from helse_desktop.boxes.engine.attach import Demultiplexer, attach
from helse_desktop.boxes.engine.discovery import Engines


@given(st.lists(st.tuples(st.sampled_from([1, 2]), st.binary(max_size=40))), st.integers(1, 30))
def test_frames_are_split_correctly_wherever_chunks_end(frames, chunk_size):
    wire = b"".join(struct.pack(">BxxxL", stream, len(data)) + data for stream, data in frames)
    splitter = Demultiplexer()
    pieces = [p for start in range(0, len(wire), chunk_size) for p in splitter.feed(wire[start : start + chunk_size])]
    for wanted in (1, 2):
        assert b"".join(d for s, d in pieces if s == wanted) == b"".join(d for s, d in frames if s == wanted)


def write_certificates(folder):
    """One self-signed certificate stands for the authority, the server and the client."""
    folder.mkdir()
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test engine")
    now, hour = datetime.datetime.now(datetime.UTC), datetime.timedelta(hours=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - hour, now + hour)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    for file in ("ca.pem", "cert.pem"):
        (folder / file).write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return folder


@contextlib.asynccontextmanager
async def relay(engine, certificates=None):
    if engine.dialer.endpoint.scheme != "unix":
        pytest.skip("The relay needs an engine on a Unix socket.")
    context = None
    if certificates:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates / "ca.pem")
        context.load_cert_chain(certificates / "cert.pem", certificates / "key.pem")
        context.verify_mode = ssl.CERT_REQUIRED

    async def copy(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()

    async def serve(reader, writer):
        serving.append(asyncio.current_task())
        inner_reader, inner_writer = await asyncio.open_unix_connection(engine.dialer.endpoint.socket_path)
        await asyncio.gather(copy(reader, inner_writer), copy(inner_reader, writer))
        await asyncio.gather(writer.wait_closed(), inner_writer.wait_closed(), return_exceptions=True)

    serving = []
    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context) as server:
        yield f"tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        await asyncio.gather(*serving)


def stand_in_for_ssh(folder, script):
    (folder / "ssh").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "ssh").chmod(0o755)
    return {"DOCKER_HOST": "ssh://me@engine.invalid", "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture(params=["unix", "tcp", "tls", "ssh"])
async def reached(request, engine, tmp_path):
    async with contextlib.AsyncExitStack() as stack:
        environ = {"DOCKER_HOST": engine.url, "HOME": str(tmp_path)}
        if request.param == "ssh":
            if not shutil.which("docker"):
                pytest.skip("The docker command is not installed.")
            run_it_here = f'until [ "$1" = -- ]; do shift; done; shift 2; DOCKER_HOST={engine.url} exec "$@"'
            environ |= stand_in_for_ssh(tmp_path, run_it_here)
        elif request.param != "unix":
            certificates = write_certificates(tmp_path / ".docker") if request.param == "tls" else None
            environ["DOCKER_HOST"] = await stack.enter_async_context(relay(engine, certificates))
            environ["DOCKER_TLS_VERIFY"] = "1" if certificates else ""
        engines = stack.enter_context(contextlib.closing(Engines(environ)))
        yield await asyncio.to_thread(engines.connect)


async def test_streams_are_exact_and_apart_and_hanging_up_ends_the_container(reached, workshop):
    container = workshop.container(command=["sh", "-c", "echo complaint >&2; exec cat"], stdin_open=True)
    attached = await attach(reached, container)
    await asyncio.to_thread(reached.api.start, container)
    sent = os.urandom(3 << 20) + b"\x10\x11"  # These two would detach a terminal.
    attached.writer.write(sent)
    assert await attached.reader.readexactly(len(sent)) == sent
    assert attached.stderr_tail == b"complaint\n"
    await attached.close()
    assert (await asyncio.to_thread(workshop.api.wait, container))["StatusCode"] == 0


async def test_a_reader_that_pauses_holds_back_the_container_and_so_the_writer(engine, workshop):
    container = workshop.container(command=["cat"], stdin_open=True)
    attached = await attach(engine, container)
    engine.api.start(container)
    attached.writer.write(bytes(32 << 20))
    draining = asyncio.ensure_future(attached.writer.drain())
    while attached.writer.transport.is_reading():
        await asyncio.sleep(0.01)
    assert not draining.done()
    assert len(await attached.reader.readexactly(32 << 20)) == 32 << 20
    await draining
    await attached.close()


async def test_output_survives_a_container_that_leaves_its_input_unread(engine, workshop):
    container = workshop.container(command=["echo", "last words"], stdin_open=True)
    attached = await attach(engine, container)
    attached.writer.write(bytes(8 << 20))
    engine.api.start(container)
    assert await attached.reader.read() == b"last words\n"
    await attached.close()


async def test_an_unknown_container_is_named(engine):
    with pytest.raises(HelseError, match="No such container: nothing"):
        await attach(engine, "nothing")


async def test_an_engine_whose_certificate_is_not_trusted_is_refused(engine, tmp_path):
    write_certificates(tmp_path / ".docker")
    async with relay(engine, write_certificates(tmp_path / "other")) as url:
        engines = Engines({"DOCKER_HOST": url, "DOCKER_TLS_VERIFY": "1", "HOME": str(tmp_path)})
        with pytest.raises(UnavailableError, match=r"No secure connection.*ca\.pem"):
            await asyncio.to_thread(engines.connect)


def test_a_failing_ssh_is_quoted(tmp_path):
    environ = stand_in_for_ssh(tmp_path, "echo 'Host key verification failed.' >&2; exit 255")
    with pytest.raises(UnavailableError, match="cannot be reached: Host key verification failed"):
        Engines(environ).connect()
