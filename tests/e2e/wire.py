"""Writes and reads frames and protobuf fields, without sonde's own code."""
import ctypes


def checksum(data):
    hash64 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    hash64.restype, hash64.argtypes = ctypes.c_uint64, (ctypes.c_char_p, ctypes.c_size_t)
    return (hash64(data, len(data)) & 0xffffffff).to_bytes(4, "little")


def frame(body, length=None):
    head = b"\xf5Snd" + (length or len(body)).to_bytes(4, "little") + checksum(body)
    return head + checksum(head) + body


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def read_varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def fields(message):
    """The fields of a protobuf message that has only varints and bytes, by number."""
    found, at = {}, 0
    while at < len(message):
        key, at = read_varint(message, at)
        value, at = read_varint(message, at)
        if key & 7 == 2:
            value, at = message[at:at + value], at + value
        found[key >> 3] = value
    return found


def stream_records(stream):
    """(start, end, record) for each frame of a stream, read as docs/format.md describes it."""
    at = 0
    while at < len(stream):
        end = at + 16 + int.from_bytes(stream[at + 4:at + 8], "little")
        yield at, end, fields(fields(stream[at + 16:end])[1])
        at = end
