"""Put in front of the code given to Queue.client(): a D-Bus client that is not built on sd-bus."""
import json
import sys

from jeepney import DBusAddress, HeaderFields, MessageType, new_method_call
from jeepney.io.blocking import open_dbus_connection

bus = open_dbus_connection("SESSION" if "--user" in sys.argv else "SYSTEM", enable_fds=True)


def message(member, signature=None, *body, path="", interface="Queue1"):
    address = DBusAddress("/io/tranche/Queue1" + path, sys.argv[1], "io.tranche." + interface)
    return new_method_call(address, member, signature, body)


def answer(reply):
    """The reply's values, or a dictionary that describes its error."""
    if reply.header.message_type == MessageType.error:
        return {"error": reply.header.fields[HeaderFields.error_name], "text": reply.body[0]}
    return list(reply.body)


def call(*arguments, **where):
    return answer(bus.send_and_get_reply(message(*arguments, **where), timeout=60))


def done(value):
    print(json.dumps(value, default=lambda other: other.hex() if isinstance(other, bytes) else "fd"))
