"""Random changes to bytes, and to the fields of protocol buffers."""

from google.protobuf.message import DecodeError

_NUMBERS = (0, 1, -1, 2, 3, 7, 20, 21, 101, 255, 2**31 - 1, -(2**31), 2**40, 2**63 - 1)


def mutate_bytes(data, random):
    start = random.randint(0, len(data))
    end = min(len(data), start + random.choice((0, 1, 1, 1, 4, 30)))
    elsewhere = data[random.randint(0, len(data)) :][: end - start + 1]
    new = random.choice((b"", b"\0", b"\xff" * 9, random.randbytes(end - start), elsewhere))
    return data[:start] + new + data[end:]


def mutating(message_type):
    """A mutation that mostly leaves a message that still parses, and so reaches our own code."""

    def mutate(data, random):
        try:
            message = message_type.FromString(data)
        except DecodeError:
            return mutate_bytes(data, random)
        parts = list(_parts(message))
        for _ in range(random.randint(1, 3)):
            _change(random.choice(parts), parts, random)
        return message.SerializeToString(deterministic=True)

    return mutate


def _parts(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            many = value.values() if hasattr(value, "keys") else value
            for part in many if hasattr(value, "__len__") else [value]:
                yield from _parts(part) if hasattr(part, "ListFields") else ()


def _change(message, parts, random):
    kin = [part for part in parts if part.DESCRIPTOR is message.DESCRIPTOR]
    fields = [field for field, _ in message.ListFields()]
    field = random.choice(fields if fields and random.random() < 0.8 else message.DESCRIPTOR.fields)
    held, other = getattr(message, field.name), getattr(random.choice(kin), field.name)
    if field.message_type or random.random() < 0.1:
        if hasattr(held, "keys") and held:
            del held[random.choice(sorted(held))]
        elif hasattr(held, "add") and held:
            del held[random.randrange(len(held))]
        elif hasattr(held, "add"):
            held.add()
        else:
            message.ClearField(field.name)
        return
    is_list = hasattr(held, "append")
    like = (random.choice(other) if other else None) if is_list else other
    if field.type == field.TYPE_BYTES:
        new = mutate_bytes(like or b"", random)
    elif field.type == field.TYPE_STRING:
        new = random.choice(("", "", "", "^")) + (like or "") + random.choice(("", "", "", ":1"))
    else:
        new = random.choice(_NUMBERS)
    try:
        if not is_list:
            setattr(message, field.name, new)
        elif held and random.random() < 0.7:
            held[random.randrange(len(held))] = new
        else:
            held.append(new)
    except (TypeError, ValueError):  # the number does not fit the field
        pass
