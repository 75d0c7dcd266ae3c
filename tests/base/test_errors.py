import pickle
from types import SimpleNamespace

from headrace.base import errors


def op_named(name):
    return SimpleNamespace(name=name, type="Add", node_def="def", origin=lambda: "    train.py:3")


def test_codes():
    names = (
        "Cancelled Unknown InvalidArgument DeadlineExceeded NotFound AlreadyExists "
        "PermissionDenied ResourceExhausted FailedPrecondition Aborted OutOfRange Unimplemented "
        "Internal Unavailable DataLoss Unauthenticated"
    )
    for code, name in enumerate(names.split(), 1):
        cls = errors.exception_type_from_error_code(code)
        assert cls is getattr(errors, f"{name}Error")
        assert errors.error_code_from_exception_type(cls) == cls(None, None, "").error_code == code


def test_the_first_op_attached_is_blamed():
    error = errors.NotFoundError.of("gone")
    assert (str(error), error.op, error.node_def) == ("gone", None, None)
    assert error.attach(op_named("inner")).attach(op_named("outer")) is error
    assert str(error) == "gone\n  in op 'inner' (Add), made at\n    train.py:3"
    assert (error.message, error.node_def) == ("gone", "def")


def test_pickling_keeps_the_text_and_drops_the_op():
    error = errors.OutOfRangeError.of("end").attach(op_named("next"))
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.error_code, copy.op) == (type(error), str(error), 11, None)
