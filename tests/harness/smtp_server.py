"""smtp_server.py FOLDER [tls]: a real SMTP server on loopback, which stores each message as a file.

It writes its port to FOLDER/port. While FOLDER/answer exists, that is its answer to every message.
"""
import asyncio
import json
import ssl
import sys
from pathlib import Path

from aiosmtpd.smtp import SMTP, AuthResult

folder = Path(sys.argv[1])


class Handler:
    async def handle_DATA(self, server, session, envelope):
        if (folder / "answer").exists():
            return (folder / "answer").read_text()
        message = {"from": envelope.mail_from, "to": envelope.rcpt_tos, "text": envelope.content.decode()}
        with open(folder / "messages", "a") as messages:
            print(json.dumps(message), file=messages)
        return "250 OK"


def check(server, session, envelope, mechanism, given):
    return AuthResult(success=(given.login, given.password) == (b"robot", b"s3cret"), handled=False)


async def serve():
    options = {}
    if "tls" in sys.argv:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
        options = {"tls_context": context, "require_starttls": True, "auth_required": True, "authenticator": check}
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(Handler(), hostname="localhost", **options), "127.0.0.1", 0
    )
    (folder / "port").write_text(str(server.sockets[0].getsockname()[1]))
    await server.serve_forever()


asyncio.run(serve())
