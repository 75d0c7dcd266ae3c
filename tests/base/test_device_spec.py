import pytest

from headrace.base.device_spec import DeviceSpec, canonical_name, merge_devices


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("/gpu:0", "/device:GPU:0"),
        ("CPU:0", "/device:CPU:0"),
        ("/cpu", "/device:CPU:*"),
        ("/task:1/device:gpu:2/job:ps", "/job:ps/task:1/device:GPU:2"),
        (None, ""),
    ],
)
def test_canonical_names(written, canonical):
    assert canonical_name(written) == canonical


def test_the_inner_device_wins():
    assert merge_devices("/job:ps/gpu:1", "/task:2/cpu") == "/job:ps/task:2/device:CPU:1"


def test_fields():
    spec = DeviceSpec(job="ps", task="1")
    assert spec.replace(task=2).to_string() == "/job:ps/task:2"
    spec.merge_from(DeviceSpec.from_string("/gpu:3"))
    assert (spec.job, spec.task, spec.device_type, spec.device_index) == ("ps", 1, "GPU", 3)
    assert spec.parse_from_string("/task:4") == DeviceSpec(task=4)


@pytest.mark.parametrize("written", ["/foo:0", "/device:GPU", "/task:*", "/cpu:0/gpu:0"])
def test_bad_names(written):
    with pytest.raises(ValueError):
        DeviceSpec.from_string(written)
