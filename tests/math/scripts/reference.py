"""Writes `reference.bin`: arguments for every math intrinsic, with correctly rounded results.

mpmath gives the results. It has no signed zeros or poles, so those, and the results for infinite
and NaN arguments, come from the system's C library or from the function's definition.

The file is a run of groups. Each has a line `NAME;KIND;ARGUMENTS;RESULTS;CASES`, then for each case
its arguments and results as little-endian reals of that kind. A complex number takes two reals, and
an integer takes one.
"""

import ctypes
import ctypes.util
import math
import operator
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import product
from math import copysign, inf, isfinite, nan, pi
from pathlib import Path
from random import Random
from typing import Any

from mpmath import mp  # type: ignore[import-untyped]

Real = Any
Numbers = tuple[float, ...]
Sampler = Callable[[], float]
Reference = Callable[..., Numbers]

RANDOM_CASES = 240
LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
RANDOM = Random()
mp.prec = 200


@dataclass(frozen=True)
class Format:
    """An IEEE binary format."""

    kind: int
    code: str
    digits: int
    # Every finite number is below 2**top.
    top: int

    @property
    def bottom(self) -> int:
        """The least subnormal is 2**bottom."""
        return 3 - self.top - self.digits

    @property
    def huge(self) -> float:
        """The largest finite number."""
        return math.ldexp(1 - 2.0**-self.digits, self.top)

    @property
    def tiny(self) -> float:
        """The least normal number."""
        return math.ldexp(1, 2 - self.top)

    def round(self, exact: Real) -> float:
        """The nearest number, ties to even."""
        value = mp.mpf(exact)
        if value == 0 or not mp.isfinite(value):
            return float(exact)
        sign, size = float(mp.sign(value)), mp.frexp(value)[1]
        if size < self.bottom or size > self.top:
            return sign * (0.0 if size < 0 else inf)
        step = max(size - self.digits, self.bottom)
        nearest = mp.ldexp(mp.nint(mp.ldexp(abs(value), -step)), step)
        return sign * (float(nearest) if nearest <= self.huge else inf)

    def edges(self, *more: float) -> list[float]:
        """The values that every function must be tried on, and `more`, with both signs."""
        sizes = (0.0, 2.0**self.bottom, 1.0, 2.0, self.huge, inf, *more)
        return [nan, *sizes, *(-size for size in sizes)]


FORMATS = (Format(4, "f", 24, 128), Format(8, "d", 53, 1024))


@dataclass(frozen=True)
class Group:
    """One function on one part of its domain."""

    name: str
    reference: Reference
    # Each recipe has a sampler for each argument. The recipes take turns.
    recipes: Sequence[Sequence[Sampler]]
    chosen: Sequence[Numbers] = ()

    def cases(self, form: Format, count: int) -> Iterator[tuple[Numbers, Numbers]]:
        """Arguments and results: the chosen cases, then `count` random ones."""
        RANDOM.seed(self.name)
        recipes = (self.recipes[i % len(self.recipes)] for i in range(count))
        for raw in (*self.chosen, *([draw() for draw in recipe] for recipe in recipes)):
            arguments = tuple(map(form.round, raw))
            yield arguments, tuple(map(form.round, self.reference(*arguments)))


def between(low: float, high: float) -> Sampler:
    """Uniform."""
    return lambda: RANDOM.uniform(low, high)


def whole(low: int, high: int) -> Sampler:
    """Uniform and whole."""
    return lambda: RANDOM.randint(low, high)


def spread(low: int, high: int, signs: Sequence[int] = (1, -1)) -> Sampler:
    """From 2**low to 2**high, with a uniform exponent."""
    return lambda: math.ldexp(
        RANDOM.choice(signs) * RANDOM.uniform(1, 2), RANDOM.randrange(low, high)
    )


def near(form: Format, points: Sequence[float]) -> Sampler:
    """Beside one of the points, at any distance down to none."""
    offset = spread(-form.digits - 2, -4)
    return lambda: RANDOM.choice(points) * (1 + offset())


class CComplex(ctypes.Structure):
    """C's `double complex`, which x86-64 and AArch64 pass as they do this pair."""

    _fields_ = (("re", ctypes.c_double), ("im", ctypes.c_double))


def from_c(name: str, *arguments: float) -> float:
    """The C library's result. An `int` goes as an int."""
    function = LIBM[name]
    function.restype = ctypes.c_double
    return float(function(*(a if isinstance(a, int) else ctypes.c_double(a) for a in arguments)))


def real(exact: Callable[..., Real], edge: Callable[..., float] | str) -> Reference:
    """`exact` wherever arguments and result are finite, real and not zero, and else `edge`."""

    def reference(*arguments: float) -> Numbers:
        try:
            ordinary = all(isfinite(a) and a != 0 for a in arguments)
            value = exact(*map(mp.mpf, arguments)) if ordinary else mp.nan
        except ValueError:  # mpmath's word for a pole
            value = mp.nan
        if mp.isnormal(value) and value.imag == 0:
            return (value.real,)
        return (from_c(edge, *arguments) if isinstance(edge, str) else edge(*arguments),)

    return reference


def complex_function(name: str) -> Reference:
    """A function of one complex argument. A zero stands for a vanishing number of its sign."""

    def reference(x: float, y: float) -> Numbers:
        function = LIBM["c" + name]
        function.restype = CComplex
        edge = function(CComplex(x, y))
        if not (isfinite(x) and isfinite(y)) or x == y == 0:
            return edge.re, edge.im
        parts = [mp.mpf(part) if part else mp.ldexp(copysign(1, part), -3000) for part in (x, y)]
        # mpmath's error is relative to the larger part, and the smaller one must be right too.
        with mp.workprec(300 + 3 * sum(abs(mp.mag(part)) for part in parts)):
            z = mp.mpc(*parts)
            value = {"tanh": complex_tanh, "tan": lambda z: complex_tanh(z * 1j) * -1j}.get(
                name, getattr(mp, name)
            )(z)
        return tuple(
            c if 0 in (x, y) and (c == 0 or not isfinite(c)) else part
            for c, part in ((edge.re, value.real), (edge.im, value.imag))
        )

    return reference


def complex_tanh(z: Real) -> Real:
    """In a form that keeps a tiny imaginary part."""
    below = mp.cosh(2 * z.real) + mp.cos(2 * z.imag)
    return mp.mpc(mp.sinh(2 * z.real) / below, mp.sin(2 * z.imag) / below)


def complex_operator(exact: Callable[..., Real], known: dict[Numbers, Numbers]) -> Reference:
    """An operator on two complex numbers, with the results that mpmath can't give."""

    def reference(*parts: float) -> Numbers:
        if parts in known:
            return known[parts]
        value = mp.mpc(exact(mp.mpc(*parts[:2]), mp.mpc(*parts[2:])))
        return value.real, value.imag

    return reference


def erfc_scaled(x: Real) -> Real:
    """exp(x**2)*erfc(x). Far out, two terms of the asymptotic series are exact enough."""
    if x > 2**40:
        return (1 - 1 / (2 * x * x)) / (x * mp.sqrt(mp.pi))
    return mp.exp(x * x) * erfc(x)


def erfc(x: Real) -> Real:
    """mpmath's overflows on huge arguments, which round to the same result as this."""
    return mp.erfc(max(min(x, 2**40), -(2**40)))


def modulo(a: float, p: float) -> Numbers:
    """Python's `%` has Fortran's rule for signs."""
    if not isfinite(a) or p == 0:
        return (nan,)
    exact = Fraction(a) % Fraction(p) if isfinite(p) else 0
    return (mp.mpf(exact.numerator) / exact.denominator if exact else a % p,)


def scale(x: float, i: float) -> Numbers:
    """x*2**i."""
    return (mp.ldexp(x, int(i)) if isfinite(x) and x != 0 else x,)


def fraction(x: float) -> float:
    """NaN for an infinity, as in Fortran."""
    return math.frexp(x)[0] if isfinite(x) else nan


def spacing(form: Format, x: float) -> Numbers:
    """Never below the least normal number, as in Fortran."""
    gap = math.ldexp(1, math.frexp(x)[1] - form.digits) if x else 0
    return (max(gap, form.tiny) if isfinite(x) else nan,)


def nearest(form: Format, x: float, s: float) -> Numbers:
    """The next number in the direction of s."""
    step = LIBM["nextafterf" if form.kind == 4 else "nextafter"]
    c_type = ctypes.c_float if form.kind == 4 else ctypes.c_double
    step.restype = c_type
    return (step(c_type(x), c_type(copysign(inf, s))),)


def elementary_groups(form: Format) -> Iterator[Group]:
    """Functions of one real argument."""
    anywhere, positive = spread(form.bottom, form.top), spread(form.bottom, form.top, (1,))
    small, unit, one = spread(-form.digits, 3), between(-1, 1), near(form, (1, -1))
    reach = -0.7 * form.bottom
    halves = near(form, [k / 2 for k in range(-400, 400)])
    quadrants = near(form, [k * pi / 2 for k in (*range(1, 40), *range(40, 10**6, 997))])
    growth = [anywhere, small, between(-3, 3), between(-reach, reach)]
    angle = [anywhere, small, between(-7, 7), spread(3, 60), quadrants]
    logarithm = [positive, between(0.5, 3), near(form, (1,)), between(0, 1000)]
    tail = [anywhere, small, between(-2, 6), between(-math.sqrt(reach), math.sqrt(reach))]
    tens = [10.0**k for k in range(11)]
    # A double and a single that lie unusually near a multiple of pi/2.
    hard_angles = [math.ldexp(6381956970095103, 797), math.ldexp(16367173, 72)]
    # Here the second part of pi/2 nearly cancels what the first leaves.
    hard_angles += [3 * pi, 927184.5230392629, 1442426.1385802373, 1545787.678475995]
    rows: list[tuple[str, Reference, list[Sampler], list[float]]] = [
        ("sqrt", real(mp.sqrt, "sqrt"), [positive], []),
        ("rsqrt", real(lambda x: 1 / mp.sqrt(x), rsqrt_edge), [positive], []),
        ("exp", real(mp.exp, "exp"), growth, [math.log(form.huge)]),
        ("log", real(mp.log, "log"), logarithm, []),
        ("log10", real(mp.log10, "log10"), logarithm, tens),
        ("sin", real(mp.sin, "sin"), angle, hard_angles),
        ("cos", real(mp.cos, "cos"), angle, hard_angles),
        ("tan", real(mp.tan, "tan"), angle, hard_angles),
        ("sinpi", real(mp.sinpi, lambda x: x * 0), [anywhere, small, halves, spread(0, 60)], []),
        ("cospi", real(mp.cospi, cospi_edge), [anywhere, small, halves, spread(0, 60)], [1.5]),
        ("asin", real(mp.asin, "asin"), [unit, unit, small, one], []),
        ("acos", real(mp.acos, "acos"), [unit, unit, small, one], []),
        ("atan", real(mp.atan, "atan"), [anywhere, small, between(-3, 3)], []),
        ("sinh", real(mp.sinh, "sinh"), growth, [math.log(form.huge) + 0.69]),
        ("cosh", real(mp.cosh, "cosh"), growth, [math.log(form.huge) + 0.69]),
        ("tanh", real(mp.tanh, "tanh"), [anywhere, small, unit, between(-22, 22)], []),
        ("asinh", real(mp.asinh, "asinh"), [anywhere, small, unit, spread(0, 60)], []),
        ("acosh", real(mp.acosh, "acosh"), [*logarithm, spread(0, 60, (1,))], []),
        ("atanh", real(mp.atanh, "atanh"), [unit, unit, small, one], []),
        ("erf", real(mp.erf, "erf"), [anywhere, small, unit, between(-6, 6)], []),
        ("erfc", real(erfc, "erfc"), tail, []),
        ("erfc_scaled", real(erfc_scaled, lambda x: from_c("exp", -x)), tail, []),
        (
            "gamma",
            real(mp.gamma, "tgamma"),
            [anywhere, small, between(-30, 30), between(-190, 175), halves],
            [float(k) for k in range(4, 26)],
        ),
        (
            "log_gamma",
            real(log_gamma, "lgamma"),
            [positive, between(-2.26, 30), near(form, (1, 2, -1, -2)), between(-500, -23.1)],
            [],
        ),
        ("exponent", lambda x: (math.frexp(x)[1] if isfinite(x) else 2**31 - 1,), [anywhere], []),
        ("fraction", lambda x: (fraction(x),), [anywhere], []),
        ("spacing", partial(spacing, form), [anywhere], []),
        ("rrspacing", lambda x: (abs(fraction(x)) * 2**form.digits,), [anywhere], []),
    ]
    for name, reference, samplers, more in rows:
        chosen = [(x,) for x in form.edges(form.tiny, 0.5, 3, *more)]
        yield Group(name, reference, [[sampler] for sampler in samplers], chosen)
    yield Group("log_gamma, -23 < x < -2.26", real(log_gamma, "lgamma"), [[between(-23, -2.26)]])


def rsqrt_edge(x: float) -> float:
    """For zeros, infinities, NaN and negative numbers."""
    return copysign(inf, x) if x == 0 else 1 / from_c("sqrt", x)


def cospi_edge(x: float) -> float:
    """Its zeros are all positive."""
    return float(x == 0) if isfinite(x) else nan


def log_gamma(x: Real) -> Real:
    """The logarithm of the magnitude."""
    return mp.loggamma(x).real


def binary_groups(form: Format) -> Iterator[Group]:
    """Functions of two real arguments, or of a real and an integer."""
    anywhere, modest = spread(form.bottom, form.top), spread(-4, 4)
    low, high = spread(form.bottom, 6 - form.top), spread(form.top - 3, form.top)
    pairs = list(product(form.edges(3), repeat=2))
    plane = [[anywhere] * 2, [modest] * 2, [between(-1, 1)] * 2, [low] * 2, [high] * 2]
    ratios = [*plane, [spread(0, 60), modest], [whole(-99, 99), whole(-9, 9)]]
    powers = [
        [between(0, 10), between(-10, 10)],
        [spread(form.bottom, form.top, (1,)), between(-1.2, 1.2)],
        [between(0.7, 1.42), between(-2 * form.top, 2 * form.top)],
        [near(form, (1,)), spread(0, form.digits + 6)],
        [between(-10, 10), whole(-30, 30)],
    ]
    yield Group("atan2", real(mp.atan2, "atan2"), plane, pairs)
    yield Group("hypot", real(mp.hypot, "hypot"), plane, pairs)
    yield Group("pow", real(mp.power, "pow"), powers, list(product(form.edges(0.5, 3), repeat=2)))
    yield Group("mod", lambda a, p: (from_c("fmod", a, p),), ratios, [*pairs, (1e10, 3)])
    yield Group("modulo", modulo, ratios, pairs)
    shifts = [[anywhere, whole(-2 * form.top, 2 * form.top)], [low, whole(-30, 30)]]
    far = list(product(form.edges(3), (0, 1, -1, form.top, form.bottom, 2**30, -(2**31))))
    yield Group("scale", scale, shifts, far)
    yield Group("set_exponent", lambda x, i: scale(fraction(x), i), shifts, far)
    steps = list(product(form.edges(form.tiny), (1, -1)))
    yield Group("nearest", partial(nearest, form), [[anywhere, modest]], steps)


def bessel_groups(form: Format) -> Iterator[Group]:
    """Each Bessel function, split where its bound changes."""
    tiny, large = spread(form.bottom, 0, (1,)), spread(3, form.top, (1,))
    for letter, bessel, zero in (
        ("j", mp.besselj, mp.besseljzero),
        ("y", mp.bessely, mp.besselyzero),
    ):
        for order in (0, 1):
            name = f"bessel_{letter}{order}"
            reference = real(partial(bessel, order), name[-2:])
            zeros = near(form, [z for i in (1, 2, 3) if (z := float(zero(order, i))) < 7.1])
            close = [[tiny], [between(-1, 8)], [between(0, 8)], [zeros]]
            yield Group(name, reference, close, [(x,) for x in form.edges() if not abs(x) > 8])
            distant = [(x,) for x in form.edges() if abs(x) > 8]
            yield Group(f"{name}, x > 8", reference, [[between(8, 50)], [large]], distant)
    jn = real(mp.besselj, lambda n, x: from_c("jn", int(n), x))
    yn = real(mp.bessely, lambda n, x: from_c("yn", int(n), x))
    yield Group(
        "bessel_jn",
        jn,
        [[whole(0, 9), between(-20, 20)], [whole(2, 128), between(0, 200)], [whole(2, 128), large]],
        list(product((0, 1, 2, 3, 128), form.edges())),
    )
    for order in (2, 128):
        yield Group(
            f"bessel_yn, n = {order}, x < n",
            yn,
            [[whole(order, order), between(0, order)]],
            [(order, x) for x in form.edges() if not x >= order],
        )
    beyond = [[whole(0, 9), between(9, 40)], [whole(2, 128), between(128, 999)]]
    yield Group("bessel_yn, x > n", yn, beyond, [(3, form.huge), (3, inf)])


def complex_groups(form: Format) -> Iterator[Group]:
    """Functions of complex arguments."""
    anywhere, modest, small = spread(form.bottom, form.top), between(-3, 3), spread(-70, 3)
    one, steep = near(form, (1, -1)), between(0.7 * form.bottom, -0.7 * form.bottom)
    plane = [[modest] * 2, [modest] * 2, [anywhere] * 2, [spread(-30, 60)] * 2]
    plane += [[one, small], [small, one], [near(form, (0.6,)), near(form, (0.8,))]]
    plane += [[steep, modest], [modest, steep]]
    corners = list(product(form.edges(), repeat=2))
    yield Group("complex abs", real(mp.hypot, "hypot"), plane, corners)
    for stem in ("sin", "cos", "tan"):
        for name in (stem, f"{stem}h", f"a{stem}", f"a{stem}h"):
            yield Group(f"complex {name}", complex_function(name), plane, corners)
    for name in ("sqrt", "exp", "log"):
        yield Group(f"complex {name}", complex_function(name), plane, corners)
    huge, least = form.huge, 2.0**form.bottom
    quotients: dict[Numbers, Numbers] = {
        (1, -2, 0, 0): (inf, -inf),
        (0, 0, 0, 0): (nan, nan),
        (0, 0, 1, 2): (0.0, 0.0),
        (inf, 1, 1, 2): (inf, -inf),
        (1, 2, inf, 1): (0.0, 0.0),
        (inf, 1, inf, 1): (nan, nan),
        (1, 2, nan, 1): (nan, nan),
    }
    extremes = [(huge, huge, huge, huge), (least, least, least, least), (huge, -huge, 1, 1)]
    yield Group(
        "complex divide",
        complex_operator(operator.truediv, quotients),
        [[modest] * 4, [anywhere] * 4, [spread(-form.top // 2, form.top // 2)] * 4, [one] * 4],
        [*quotients, *extremes],
    )
    powers: dict[Numbers, Numbers] = {
        (0, 0, 0, 0): (1, 0.0),
        (inf, 1, 0, 0): (1, 0.0),
        (0, 0, 2, 1): (0.0, 0.0),
        (-4, -0.0, 0.5, 0): (0.0, -2),
        (nan, 1, 1, 1): (nan, nan),
    }
    yield Group("complex pow", complex_operator(mp.power, powers), [[modest] * 4], list(powers))


def groups(form: Format) -> Iterator[Group]:
    """Every group."""
    for family in (elementary_groups, binary_groups, bessel_groups, complex_groups):
        yield from family(form)


def main() -> None:
    """Writes the file."""
    out = bytearray()
    for form in FORMATS:
        for group in groups(form):
            cases = list(group.cases(form, RANDOM_CASES))
            sizes = ";".join(str(len(part)) for part in (*cases[0], cases))
            out += f"{group.name};{form.kind};{sizes}\n".encode()
            numbers = [number for case in cases for part in case for number in part]
            out += struct.pack(f"<{len(numbers)}{form.code}", *numbers)
    (Path(__file__).resolve().parents[1] / "reference.bin").write_bytes(out)


if __name__ == "__main__":
    main()
