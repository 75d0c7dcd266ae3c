"""The optimizers' update rules. Parameters are named and ordered as the ops' inputs are."""

from __future__ import annotations

import numpy as np

from headrace.graph import Array, Namespace
from headrace.ops.updates.forms import DENSE, update

Tables = tuple[Array, ...]


def _towards(average: Array, value: Array, decay: Array) -> Array:
    """The next value of a moving average."""
    return average + (value - average) * (1 - decay)


def _shrink(xp: Namespace, value: Array, amount: Array) -> Array:
    """`value` moved towards zero by `amount`, and not past it."""
    return value - xp.clip(value, -amount, amount)


def _check_penalties(xp: Namespace, lr: Array, **strengths: Array) -> None:
    xp.check(lr > 0, "lr is not a positive scalar: this optimizer needs a learning rate above 0")
    for name, strength in strengths.items():
        xp.check(strength >= 0, f"{name} regularization strength is not a non-negative scalar")


@update("GradientDescent", 1, DENSE)
def gradient_descent(xp: Namespace, var: Array, alpha: Array, delta: Array) -> Tables:
    return (var - delta * alpha,)


def _proximal(xp: Namespace, var: Array, grad: Array, lr: Array, l1: Array, l2: Array) -> Array:
    return _shrink(xp, var - grad * lr, lr * xp.maximum(l1, 0)) / (1 + lr * l2)


@update("ProximalGradientDescent", 1)
def proximal_gradient_descent(
    xp: Namespace, var: Array, alpha: Array, l1: Array, l2: Array, delta: Array
) -> Tables:
    return (_proximal(xp, var, delta, alpha, l1, l2),)


@update("Momentum", 2)
def momentum(
    xp: Namespace, var: Array, accum: Array, lr: Array, grad: Array, momentum: Array,
    *, use_nesterov: bool = False,
) -> Tables:  # fmt: skip
    accum = accum * momentum + grad
    return var - (grad + accum * momentum if use_nesterov else accum) * lr, accum


@update("KerasMomentum", 2, ["ResourceApply", "ResourceSparseApply"])
def keras_momentum(
    xp: Namespace, var: Array, accum: Array, lr: Array, grad: Array, momentum: Array,
    *, use_nesterov: bool = False,
) -> Tables:  # fmt: skip
    accum = accum * momentum - grad * lr
    return var + (accum * momentum - grad * lr if use_nesterov else accum), accum


@update("Adagrad", 2)
def adagrad(
    xp: Namespace, var: Array, accum: Array, lr: Array, grad: Array, *, update_slots: bool = True
) -> Tables:
    accum = accum + grad * grad if update_slots else accum
    return var - grad * lr / xp.sqrt(accum), accum


@update("AdagradV2", 2)
def adagrad_v2(
    xp: Namespace, var: Array, accum: Array, lr: Array, epsilon: Array, grad: Array,
    *, update_slots: bool = True,
) -> Tables:  # fmt: skip
    accum = accum + grad * grad if update_slots else accum
    return var - grad * lr / (xp.sqrt(accum) + epsilon), accum


@update("ProximalAdagrad", 2)
def proximal_adagrad(
    xp: Namespace, var: Array, accum: Array, lr: Array, l1: Array, l2: Array, grad: Array
) -> Tables:
    _check_penalties(xp, lr, l1=l1, l2=l2)
    accum = accum + grad * grad
    return _proximal(xp, var, grad, lr / xp.sqrt(accum), l1, l2), accum


@update("AdagradDA", 3)
def adagrad_da(
    xp: Namespace, var: Array, gradient_accumulator: Array, gradient_squared_accumulator: Array,
    grad: Array, lr: Array, l1: Array, l2: Array, global_step: Array,
) -> Tables:  # fmt: skip
    total, squares = gradient_accumulator + grad, gradient_squared_accumulator + grad * grad
    steps = global_step.astype(var.dtype)
    shrunk = _shrink(xp, total, xp.maximum(l1, 0) * steps)
    return -lr * shrunk / (l2 * steps * lr + xp.sqrt(squares)), total, squares


@update("Adadelta", 3)
def adadelta(
    xp: Namespace, var: Array, accum: Array, accum_update: Array,
    lr: Array, rho: Array, epsilon: Array, grad: Array,
) -> Tables:  # fmt: skip
    accum = _towards(accum, grad * grad, rho)
    step = xp.sqrt(accum_update + epsilon) / xp.sqrt(accum + epsilon) * grad
    return var - step * lr, accum, _towards(accum_update, step * step, rho)


def _ftrl(
    xp: Namespace, var: Array, accum: Array, linear: Array, grad: Array,
    lr: Array, l1: Array, l2: Array, lr_power: Array,
) -> Tables:  # fmt: skip
    _check_penalties(xp, lr, l1=l1, l2=l2)
    xp.check(lr_power <= 0, "lr_power is not a non-positive scalar")
    new_accum = accum + grad * grad
    if isinstance(lr_power, np.ndarray | np.generic) and lr_power == -0.5:
        before, after = xp.sqrt(accum), xp.sqrt(new_accum)
    else:
        before, after = accum**-lr_power, new_accum**-lr_power
    linear = linear + (grad - (after - before) / lr * var)
    var = xp.where(abs(linear) > l1, -_shrink(xp, linear, l1) / (after / lr + 2 * l2), 0)
    return var, new_accum, linear


ftrl = update("Ftrl", 3)(_ftrl)


@update("FtrlV2", 3)
def ftrl_v2(
    xp: Namespace, var: Array, accum: Array, linear: Array, grad: Array,
    lr: Array, l1: Array, l2: Array, l2_shrinkage: Array, lr_power: Array,
) -> Tables:  # fmt: skip
    _check_penalties(xp, lr, l2_shrinkage=l2_shrinkage)
    return _ftrl(xp, var, accum, linear + 2 * l2_shrinkage * var, grad, lr, l1, l2, lr_power)


@update("RMSProp", 3)
def rms_prop(
    xp: Namespace, var: Array, ms: Array, mom: Array,
    lr: Array, rho: Array, momentum: Array, epsilon: Array, grad: Array,
) -> Tables:  # fmt: skip
    ms = _towards(ms, grad * grad, rho)
    mom = mom * momentum + grad * lr / xp.sqrt(ms + epsilon)
    return var - mom, ms, mom


@update("CenteredRMSProp", 4)
def centered_rms_prop(
    xp: Namespace, var: Array, mg: Array, ms: Array, mom: Array,
    lr: Array, rho: Array, momentum: Array, epsilon: Array, grad: Array,
) -> Tables:  # fmt: skip
    mg, ms = _towards(mg, grad, rho), _towards(ms, grad * grad, rho)
    mom = mom * momentum + grad * lr / xp.sqrt(ms - mg * mg + epsilon)
    return var - mom, mg, ms, mom


@update("Adam", 3, DENSE)
def adam(
    xp: Namespace, var: Array, m: Array, v: Array, beta1_power: Array, beta2_power: Array,
    lr: Array, beta1: Array, beta2: Array, epsilon: Array, grad: Array,
    *, use_nesterov: bool = False,
) -> Tables:  # fmt: skip
    rate = lr * xp.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _towards(m, grad, beta1), _towards(v, grad * grad, beta2)
    direction = _towards(m, grad, beta1) if use_nesterov else m
    return var - direction * rate / (xp.sqrt(v) + epsilon), m, v


@update("AdamWithAmsgrad", 4, ["ResourceApply"])
def adam_with_amsgrad(
    xp: Namespace, var: Array, m: Array, v: Array, vhat: Array, beta1_power: Array,
    beta2_power: Array, lr: Array, beta1: Array, beta2: Array, epsilon: Array, grad: Array,
) -> Tables:  # fmt: skip
    rate = lr * xp.sqrt(1 - beta2_power) / (1 - beta1_power)
    m, v = _towards(m, grad, beta1), _towards(v, grad * grad, beta2)
    vhat = xp.maximum(vhat, v)
    return var - m * rate / (xp.sqrt(vhat) + epsilon), m, v, vhat


@update("AdaMax", 3, DENSE)
def ada_max(
    xp: Namespace, var: Array, m: Array, v: Array, beta1_power: Array,
    lr: Array, beta1: Array, beta2: Array, epsilon: Array, grad: Array,
) -> Tables:  # fmt: skip
    m, v = _towards(m, grad, beta1), xp.maximum(v * beta2, abs(grad))
    return var - lr / (1 - beta1_power) * (m / (v + epsilon)), m, v


@update("AddSign", 2, DENSE)
def add_sign(
    xp: Namespace, var: Array, m: Array,
    lr: Array, alpha: Array, sign_decay: Array, beta: Array, grad: Array,
) -> Tables:  # fmt: skip
    m = _towards(m, grad, beta)
    return var - lr * (alpha + sign_decay * xp.sign(grad) * xp.sign(m)) * grad, m


@update("PowerSign", 2, DENSE)
def power_sign(
    xp: Namespace, var: Array, m: Array,
    lr: Array, logbase: Array, sign_decay: Array, beta: Array, grad: Array,
) -> Tables:  # fmt: skip
    m = _towards(m, grad, beta)
    return var - lr * xp.exp(logbase * sign_decay * xp.sign(grad) * xp.sign(m)) * grad, m
