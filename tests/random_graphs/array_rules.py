"""Ops that make, move, cut and join elements, and those on strings and sparse tensors."""

from random_graphs.writer import (
    ANY,
    INDICES,
    REALS,
    WIDE_FLOATS,
    is_fixed,
    listed,
    rule,
)

_NOT_SCALAR = range(1, 5)


def _with_axis(g, dtypes=ANY):
    """A value, one of its axes as a program might give it, and the sizes before and after it."""
    x = g.pick(dtypes, _NOT_SCALAR)
    axis = g.axis(len(x.shape))
    position = axis % len(x.shape)
    return x, axis, x.shape[:position], x.shape[position + 1 :]


@rule(3)
def reshape(g):
    x = g.pick()
    cut = g.between(0, len(x.shape))
    kept, merged = list(x.shape[:cut]), x.shape[cut:]
    size = 1
    for each in merged:
        size = size * each if is_fixed(size, each) else None
    text, shape = g.one_of(
        (g.hidden([*kept, -1]), [*kept, size]),
        (f"tf.concat([tf.shape({x})[:{cut}], [-1]], 0)", [*kept, size]),
        (listed(x.shape[::-1]), x.shape[::-1]),
        ("[-1]", [None]),
    )
    g.add(f"tf.reshape({x}, {text})", x.dtype, shape)


@rule(3)
def transpose(g):
    x = g.pick()
    order = g.random.sample(range(len(x.shape)), len(x.shape))
    if g.chance(0.2) or not order:
        g.add(f"tf.transpose({x}, conjugate={g.chance()})", x.dtype, x.shape[::-1])
    else:
        g.add(f"tf.transpose({x}, {g.hidden(order)})", x.dtype, [x.shape[i] for i in order])


@rule(2)
def unit_axis(g):
    x = g.pick()
    shape = list(x.shape)
    if 1 in shape:
        axis = shape.index(1)
        shape.pop(axis)
        g.add(f"tf.squeeze({x}, {axis - len(x.shape) * g.chance()})", x.dtype, shape)
    else:
        axis = g.axis(len(shape) + 1)
        shape.insert(axis % (len(shape) + 1), 1)
        g.add(f"tf.expand_dims({x}, {g.hidden(axis)})", x.dtype, shape)


@rule(5)
def subscript(g):
    x = g.pick(ANY, _NOT_SCALAR)
    count, from_end = g.between(1, len(x.shape)), g.chance(0.25)
    parts, shape = [], []
    for size in x.shape[-count:] if from_end else x.shape[:count]:
        if g.chance(0.1):
            parts.append("None")
            shape.append(1)
        if g.chance(0.3):
            parts.append(g.one_of("0", "-1", f"n % {size}"))
            continue
        start, stop = (g.one_of(*[None] * 5, 0, 1, 1, 2, -1, -2, 7, -7, "n") for _ in range(2))
        step = g.one_of(None, None, None, 2, -1, -2)
        parts.append(":".join("" if part is None else str(part) for part in (start, stop, step)))
        if is_fixed(size) and "n" not in (start, stop):
            shape.append(len(range(size)[start:stop:step]))
        else:
            shape.append(size if parts[-1] in ("::", "::-1") else None)
    shape = [*x.shape[:-count], *shape] if from_end else [*shape, *x.shape[count:]]
    g.add(f"{x}[{'..., ' * from_end}{', '.join(parts)}]", x.dtype, shape)


@rule()
def slice_(g):
    x = g.pick(ANY, _NOT_SCALAR)
    begin = [g.one_of(0, 0, f"{size} // 2") for size in x.shape]
    sizes = [g.one_of(-1, -1, 1) for _ in x.shape]
    g.add(f"tf.slice({x}, {listed(begin)}, {g.hidden(sizes)})", x.dtype, [None] * len(sizes))


@rule(3)
def concat(g):
    x, axis, before, after = _with_axis(g)
    others = [g.shaped(x.dtype, [*before, g.size(), *after]) for _ in range(g.between(0, 2))]
    parts = [x, *others, x] if g.chance(0.2) else [x, *others]
    sizes = [part.shape[axis] for part in parts]
    shape = [*before, sum(sizes) if is_fixed(*sizes) else None, *after]
    g.add(f"tf.concat({listed(parts)}, {g.hidden(axis)})", x.dtype, shape)


@rule(2)
def stack(g):
    x = g.pick(ANY, range(4))
    parts = [x] + [g.shaped(x.dtype, x.shape) for _ in range(g.between(0, 2))]
    axis, shape = g.axis(len(x.shape) + 1), list(x.shape)
    shape.insert(axis % (len(shape) + 1), len(parts))
    g.add(f"tf.stack({listed(parts)}, {axis})", x.dtype, shape)


@rule(2)
def split(g):
    x, axis, before, after = _with_axis(g)
    size = x.shape[axis]
    if is_fixed(size) and size and g.chance(0.7):
        index = g.between(0, size - 1)
        text, shape = g.one_of(
            (f"tf.unstack({x}, {size}, {axis})[{index}]", [*before, *after]),
            (f"tf.split({x}, {size}, {g.hidden(axis)})[{index}]", [*before, 1, *after]),
        )
    else:
        text = f"tf.split({x}, [{size} // 2, -1], {axis})[{g.between(0, 1)}]"
        shape = [*before, None, *after]
    g.add(text, x.dtype, shape)


@rule(2)
def repeat(g):
    x = g.pick(ANY, range(4))
    if g.chance():
        shape = [g.size(), *[g.size() if size == 1 else size for size in x.shape]]
        g.add(f"tf.broadcast_to({x}, {g.hidden(shape)})", x.dtype, shape)
    else:
        times = [g.one_of(1, 1, 1, 2, 2, "n") for _ in x.shape]
        shape = [size if count == 1 else None for size, count in zip(x.shape, times)]
        g.add(f"tf.tile({x}, {g.hidden(times)})", x.dtype, shape)


@rule(2)
def pad(g):
    x = g.pick(REALS, _NOT_SCALAR)
    widths = [[g.one_of(0, 0, 1, 2), g.one_of(0, 0, 1, "m // 2")] for _ in x.shape]
    mode = g.one_of("'CONSTANT'", "constant_values=2", "'REFLECT'", "'SYMMETRIC'")
    shape = [size if pair == [0, 0] else None for size, pair in zip(x.shape, widths)]
    g.add(f"tf.pad({x}, {listed(map(listed, widths))}, {mode})", x.dtype, shape)


@rule(2)
def reorder(g):
    x, axis, before, _ = _with_axis(g)
    if before and g.chance(0.4) and x.dtype != "string":  # TensorFlow has no such kernel
        lengths = g.indices(x.shape[axis], x.shape[:1])
        text = f"tf.reverse_sequence({x}, {lengths} + 1, {len(before)}, 0)"
    else:
        shift = g.one_of(1, -2, "n")
        text = g.one_of(f"tf.reverse({x}, {g.hidden([axis])})", f"tf.roll({x}, {shift}, {axis})")
    g.add(text, x.dtype, x.shape)


@rule(4)
def gather(g):
    x, axis, before, after = _with_axis(g)
    shape = [g.size() for _ in range(g.between(0, 2))]
    if len(before) == 1 and g.chance(0.3):
        indices = g.indices(x.shape[axis], [*before, g.size()])
        g.add(f"tf.batch_gather({x}, {indices})", x.dtype, [*indices.shape, *after])
        return
    indices = g.indices(x.shape[axis], shape)
    text = f"tf.gather({x}, {indices}, axis={g.hidden(axis)})"
    if not before and g.chance(0.4):
        text = f"tf.nn.embedding_lookup({x}, {indices})"
    g.add(text, x.dtype, [*before, *shape, *after])


@rule(3)
def by_coordinates(g):
    x = g.pick(REALS, _NOT_SCALAR)
    depth, count = g.between(1, min(2, len(x.shape))), g.size()
    columns = [g.indices(size, [count], "int32") for size in x.shape[:depth]]
    indices, shape = f"tf.stack({listed(columns)}, -1)", [count, *x.shape[depth:]]
    if g.chance():
        g.add(f"tf.gather_nd({x}, {indices})", x.dtype, shape)
        return
    updates = g.shaped(x.dtype, shape)
    text = g.one_of(
        f"tf.scatter_nd({indices}, {updates}, {listed(x.shape)})",
        f"tf.tensor_scatter_{g.one_of('add', 'sub')}({x}, {indices}, {updates})",
    )
    g.add(text, x.dtype, x.shape, rounds=True)


@rule(3)
def where(g):
    x = g.pick()
    if g.chance():
        y, shape = g.broadcasting(x)
        condition = g.shaped("bool", shape[g.between(0, len(shape)) :])
        g.add(f"tf.where_v2({condition}, {x}, {y})", x.dtype, shape)
    else:
        condition = g.shaped("bool", g.one_of(x.shape, x.shape, x.shape[:1], ()))
        g.add(f"tf.where({condition}, {x}, {g.shaped(x.dtype, x.shape)})", x.dtype, x.shape)


@rule(2)
def by_mask(g):
    x, axis, before, after = _with_axis(g)
    mask = g.shaped("bool", [x.shape[axis]])
    if before or g.chance(0.3):
        text = f"tf.boolean_mask({x}, {mask}, axis={len(before)})"
        g.add(text, x.dtype, [*before, None, *after])
        return
    parts = f"tf.dynamic_partition({{}}, tf.cast({mask}, tf.int32), 2)".format
    rows = f"tf.range({x.shape[0]})"
    g.add(
        *g.one_of(
            (f"tf.where({g.shaped('bool', x.shape)})", "int64", [None, len(x.shape)]),
            (f"{parts(x)}[1]", x.dtype, [None, *after]),
            (f"tf.dynamic_stitch({parts(rows)}[::-1], {parts(x)}[::-1])", x.dtype, x.shape),
        )
    )


@rule(3)
def from_shapes(g):
    x, dtype, scalar = g.pick(), g.one_of(*INDICES), g.pick(REALS, range(1))
    g.add(
        *g.one_of(
            (f"tf.shape({x}, out_type=tf.{dtype})", dtype, [len(x.shape)]),
            (f"tf.size({x}) + tf.rank({x})", "int32", []),
            (f"tf.zeros_like({x})", x.dtype, x.shape),
            (f"tf.ones_like({x}, tf.float32)", "float32", x.shape),
            (f"tf.fill({listed(x.shape)}, {scalar})", scalar.dtype, x.shape),
            (f"tf.zeros(tf.shape({x})[1:], tf.{dtype})", dtype, x.shape[1:]),
            (f"tf.range({g.size()}, 9, {g.between(1, 4)})", "int32", [None]),
            (f"tf.eye({g.size()}, {g.size()})", "float32", [None, None]),
            (f"tf.linspace(-1.0, 2.0, {g.size()})", "float32", [None], True),
        )
    )


@rule()
def one_hot(g):
    x, depth, dtype = g.pick(INDICES, range(3)), g.size(), g.one_of(*REALS)
    axis, shape = g.between(-1, len(x.shape)), list(x.shape)
    shape.insert(axis % (len(shape) + 1), depth)
    g.add(f"tf.one_hot({x}, {depth}, axis={axis}, dtype=tf.{dtype})", dtype, shape)


@rule()
def diagonals(g):
    x = g.pick(REALS, range(2, 4))
    text, shape = g.one_of(
        (f"band_part({x}, {g.between(-1, 1)}, {g.between(-1, 1)})", x.shape),
        (f"diag({x})", [*x.shape, x.shape[-1]]),
        (f"diag_part({x})", [*x.shape[:-2], None]),
        (f"set_diag({x}, tf.linalg.diag_part({x}) * 2)", x.shape),
        (f"transpose({x})", [*x.shape[:-2], x.shape[-1], x.shape[-2]]),
    )
    g.add(f"tf.linalg.{text}", x.dtype, shape)


@rule(2)
def unchanged(g):
    x = g.pick()
    text = g.one_of(
        f"tf.identity({x})",
        f"tf.stop_gradient({x})",
        f"tf.identity_n([{x}, {g.pick()}])[0]",
        f"tf.tuple([{x}, {g.pick()}])[0]",
        f"tf.placeholder_with_default({x}, None)",
        f"tf.ensure_shape({x}, {[size if is_fixed(size) else None for size in x.shape]})",
        f"tf.parse_tensor(tf.serialize_tensor({x}), tf.{x.dtype})",
    )
    g.add(text, x.dtype, x.shape)


@rule()
def strings(g):
    x, numbers = g.pick(("string",)), g.pick(INDICES)
    g.add(
        *g.one_of(
            (f"tf.as_string({numbers})", "string", numbers.shape),
            (f"{x} + {g.shaped('string', x.shape)}", "string", x.shape),
            (f"tf.strings.length({x})", "int32", x.shape),
            (f"tf.strings.strip({x})", "string", x.shape),
            (f"tf.substr({x}, 0, 2)", "string", x.shape),
            (f"tf.equal({x}, 'a')", "bool", x.shape),
            (f"tf.reduce_join({x}, separator='-')", "string", []),
            (f"tf.string_to_hash_bucket_fast({x}, 7)", "int64", x.shape),
            (f"tf.string_split(tf.reshape({x}, [-1])).values", "string", [None]),
        )
    )


@rule(2)
def sparse(g):
    x = g.pick(WIDE_FLOATS, range(2, 3))
    at = g.add(f"tf.where({g.shaped('bool', x.shape)})", "int64")
    made = f"tf.SparseTensor({at}, tf.gather_nd({x}, {at}), tf.shape({x}, out_type=tf.int64))"
    other, dense = g.shaped(x.dtype, x.shape), "tf.sparse.to_dense({})".format
    rows, columns = x.shape
    text, shape = g.one_of(
        (dense(made), x.shape),
        (f"tf.sparse.add({made}, {other})", x.shape),
        (f"tf.sparse.sparse_dense_matmul({made}, {other}, adjoint_b=True)", [rows, rows]),
        (f"tf.sparse.reduce_sum({made}, 1)", [rows]),
        (f"tf.sparse.softmax({made}).values", [None]),
        (dense(f"{made} * {other}"), x.shape),
        (dense(f"tf.sparse.transpose({made})"), [columns, rows]),
        (dense(f"tf.sparse.reshape({made}, [-1])"), [None]),
        (dense(f"tf.sparse.fill_empty_rows({made}, 2)[0]"), x.shape),
    )
    g.add(text, x.dtype, shape, rounds=True)
