"""Derives the math library's constants, and writes its `polynomials.cuf` and `tables.cuf`.

A polynomial is the shortest one whose weighted error on Chebyshev nodes meets a tolerance. Lawson's
reweighting takes least squares towards the minimax fit. Coefficients are then rounded from the
lowest degree up, each after the higher ones have been refitted to absorb the roundings before it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from mpmath import mp  # type: ignore[import-untyped]

Real = Any
Function = Callable[[Real], Real]

LIBRARY = Path(__file__).resolve().parents[3] / "cuf-build/sema/modules/math"
NOTICE = "! Written by tests/math/scripts/coefficients.py: change that, not this."
DIGITS = {4: 24, 8: 53}
NODES = 160
BESSEL_BREAKS = (0.5, 1, 2, 4, 6, 8)
mp.prec = 400


@dataclass(frozen=True)
class Fit:
    """A function to approximate, and how closely."""

    function: Function
    low: Real
    high: Real
    # The relative error of the library's result for each unit of error in the polynomial.
    weight: Function
    # In units of 2**-digits.
    tolerance: float = 0.2


def rounded(value: Real, digits: int) -> Real:
    """The nearest number of that many bits."""
    with mp.workprec(digits):
        return +value


def least_squares(
    nodes: list[Real], values: list[Real], weights: list[Real], size: int, digits: int
) -> list[Real]:
    """Coefficients of `digits` bits, lowest degree first."""
    moments, targets, terms = [], [], weights
    for _ in range(2 * size - 1):
        moments.append(mp.fsum(terms))
        targets.append(mp.fdot(terms, values))
        terms = [term * node for term, node in zip(terms, nodes, strict=True)]
    rows = [[*moments[i : i + size], targets[i]] for i in range(size)]
    for pivot in reversed(range(size)):
        for i in range(pivot):
            factor = rows[i][pivot] / rows[pivot][pivot]
            rows[i] = [a - factor * b for a, b in zip(rows[i], rows[pivot], strict=True)]
    found: list[Real] = []
    for i, row in enumerate(rows):
        found.append(rounded((row[-1] - mp.fdot(row[:i], found)) / row[i], digits))
    return found


def solve(fit: Fit, digits: int) -> list[Real]:
    """The shortest polynomial that meets the fit's tolerance before rounding."""
    middle, radius = mp.mpf(fit.high + fit.low) / 2, mp.mpf(fit.high - fit.low) / 2
    nodes = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES)) for i in range(NODES)]
    values = [fit.function(node) for node in nodes]
    scales = [abs(fit.weight(node)) * 2**digits / fit.tolerance for node in nodes]
    for size in count(2):
        weights = [scale**2 for scale in scales]
        for _ in range(12):
            exact = least_squares(nodes, values, weights, size, mp.prec)[::-1]
            errors = [
                abs(mp.polyval(exact, node) - value) * scale
                for node, value, scale in zip(nodes, values, scales, strict=True)
            ]
            if max(errors) > 4:
                break
            weights = [weight * error for weight, error in zip(weights, errors, strict=True)]
        if max(errors) <= 1:
            break
    return least_squares(nodes, values, weights, size, digits)


def relative(function: Function, low: Real, high: Real) -> Fit:
    """A fit of the function's own relative error."""
    return Fit(function, low, high, lambda t: 1 / function(t))


def odd(function: Function, high: Real, slope: Real = 1, tolerance: float = 0.2) -> Fit:
    """Fits p in function(r) = slope*r + r**3*p(r**2), for |r| up to `high`."""
    return Fit(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - slope) / z,
        0,
        high**2,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        tolerance,
    )


def even(function: Function, high: Real) -> Fit:
    """Fits p in function(r) = 1 + r**2*p(r**2), for |r| up to `high`."""
    return Fit(
        lambda z: (function(mp.sqrt(z)) - 1) / z, 0, high**2, lambda z: z / function(mp.sqrt(z))
    )


def log_of_ratio(u: Real) -> Real:
    """log(m), where u = 2*(m - 1)/(m + 1)."""
    return 2 * mp.atanh(u / 2)


def erfc_shape(q: Real) -> Real:
    """What is left of erfc once its decay is divided out, with [0, inf) mapped to [-1, 1)."""
    a = 3 * (1 + q) / (1 - q)
    return (a + 0.5) * mp.erfc(a) * mp.exp(a * a) - 0.5


def polynomials(kind: int) -> Iterator[tuple[str, str, Fit]]:
    """Each polynomial's name, the identity that defines it as p, and its fit."""
    yield (
        "exp",
        "exp(t) = 1 + t + t**2*p(t)",
        Fit(lambda r: (mp.expm1(r) - r) / r**2, -0.347, 0.347, lambda r: r * r / mp.exp(r), 0.1),
    )
    if kind == 4:
        yield (
            "log",
            "log(1 + t) = t + t**2*p(t)",
            Fit(lambda f: (mp.log1p(f) - f) / f**2, -0.293, 0.4143, lambda f: f, 0.2),
        )
    else:
        yield "log", "2*atanh(u/2) = u + u**3*p(u**2)", odd(log_of_ratio, 0.3432)
    yield (
        "fine_log",
        "2*atanh(u/2) = u + u**3/12 + u**5*p(u**2)",
        Fit(
            lambda z: (log_of_ratio(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 12) / z**2,
            0,
            0.3432**2,
            lambda z: z * z * (104 if kind == 4 else 745),
        ),
    )
    yield "sinh", "sinh(r) = r + r**3*p(r**2)", odd(mp.sinh, 1)
    yield "tanh", "tanh(r) = r + r**3*p(r**2)", odd(mp.tanh, 0.625)
    yield "sin", "sin(r) = r + r**3*p(r**2)", odd(mp.sin, 0.795)
    yield "cos", "cos(r) = 1 + r**2*p(r**2)", even(mp.cos, 0.795)
    yield "tan", "tan(r) = r + r**3*p(r**2)", odd(mp.tan, 0.795, tolerance=0.4)
    yield "sinpi", "sin(pi*r) = pi*r + r**3*p(r**2)", odd(mp.sinpi, 0.25, mp.pi)
    yield "cospi", "cos(pi*r) = 1 + r**2*p(r**2)", even(mp.cospi, 0.25)
    yield "asin", "asin(r) = r + r**3*p(r**2)", odd(mp.asin, 0.5)
    yield "atan", "atan(r) = r + r**3*p(r**2)", odd(mp.atan, 1, tolerance=0.4)
    yield (
        "erf",
        "erfc(t) = exp(-t - t*p(t))",
        Fit(
            lambda a: -mp.log(mp.erfc(a)) / a - 1,
            0,
            4 if kind == 4 else 6,
            # The floor keeps the fit close enough at the far end for erf to round to 1 there.
            lambda a: a * max(mp.erfc(a) / mp.erf(a), mp.mpf(2) ** -DIGITS[kind]),
            0.3,
        ),
    )
    yield (
        "erfc",
        "(a + 1/2)*exp(a**2)*erfc(a) = 1/2 + p((a - 3)/(a + 3))",
        Fit(erfc_shape, -1, 1, lambda _: 2, 0.4),
    )


def literal(value: Real, kind: int) -> str:
    """A Fortran constant that reads back as exactly the rounded value."""
    return f"{float(rounded(value, DIGITS[kind])):.{8 if kind == 4 else 16}e}_{kind}"


def constants(kind: int) -> Iterator[str]:
    """Declares each constant as a sum of parts, the largest first."""
    full = DIGITS[kind]
    # These heads are short enough for their product with any exponent to be exact.
    short = full - (8 if kind == 4 else 11)
    for name, value, widths in (
        ("ln2", mp.ln2, (short, full)),
        ("log10_2", mp.log10(2), (short, full)),
        ("log10_e", 1 / mp.ln10, (full, full)),
        ("twelfth", mp.mpf(1) / 12, (full, full)),
        ("half_pi", mp.pi / 2, (full, full, full)),
    ):
        rest = +value
        for suffix, width in zip(("head", "tail", "rest"), widths, strict=False):
            part = rounded(rest, width)
            rest -= part
            yield f"  real({kind}), parameter :: {name}_{suffix} = {literal(part, kind)}"


def polynomials_file() -> Iterator[str]:
    """The lines of polynomials.cuf."""
    yield "! Split constants and polynomials, as straight-line code. Compiled once for each kind."
    yield NOTICE
    yield "module R(cuf_math_polynomials)"
    yield "  implicit none"
    for kind in DIGITS:
        yield f"#if WP == {kind}"
        yield from constants(kind)
        yield "#endif"
    yield "contains"
    for kind, digits in DIGITS.items():
        yield f"#if WP == {kind}"
        for name, identity, fit in polynomials(kind):
            first, *others = (literal(c, kind) for c in reversed(solve(fit, digits)))
            yield f"  ! {identity}"
            yield f"  attributes(device) real({kind}) function R({name}_polynomial)(t) result(p)"
            yield f"    real({kind}), value :: t"
            yield f"    p = {first}"
            yield from (f"    p = fma(p, t, {other})" for other in others)
            yield "  end function"
        yield "#endif"
    yield "end module"


def hankel(order: int, part: int, t: Real) -> Real:
    """Hankel's P (part 0) or x*Q (part 1), at t = 64/x**2."""
    x = 8 / mp.sqrt(t)
    wave = mp.mpc(mp.besselj(order, x), mp.bessely(order, x))
    both = wave * mp.sqrt(mp.pi * x / 2) * mp.expj((2 * order + 1) * mp.pi / 4 - x)
    return both.imag * x if part else both.real


def small_j(order: int, z: Real) -> Real:
    """J(x)/x**order, at z = x**2."""
    return mp.besselj(order, mp.sqrt(z)) / mp.sqrt(z) ** order


def small_y(order: int, z: Real) -> Real:
    """x**order*(Y(x) - 2/pi*log(x)*J(x)), at z = x**2."""
    x = mp.sqrt(z)
    return x**order * (mp.bessely(order, x) - 2 / mp.pi * mp.log(x) * mp.besselj(order, x))


def without_zero(function: Function, zero: Real, middle: Real, t: Real) -> Real:
    """function(x)/(x - zero), at t = x - middle."""
    return function(middle + t) / (middle + t - zero)


def bessel_pieces() -> Iterator[tuple[Real, Fit]]:
    """For J0, J1, Y0 and Y1 between each two breaks: the nearest zero, and the other factor."""
    for bessel, find_zero in ((mp.besselj, mp.besseljzero), (mp.bessely, mp.besselyzero)):
        for order in (0, 1):
            zeros = [find_zero(order, i) for i in (1, 2, 3)]
            for low, high in pairwise(BESSEL_BREAKS):
                middle = (low + high) / 2
                _, zero = min((abs(zero - middle), zero) for zero in zeros)
                factor = partial(without_zero, partial(bessel, order), zero, middle)
                yield zero, relative(factor, low - middle, high - middle)


def stirling(t: Real) -> Real:
    """x times what Stirling's formula leaves of log_gamma(x), at t = 1/x**2."""
    x = 1 / mp.sqrt(t)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def array(declaration: str, items: list[str], across: int) -> Iterator[str]:
    """Declares a parameter array."""
    yield f"  {declaration}({len(items)}) = [ &"
    for i in range(0, len(items), across):
        yield "    " + ", ".join(items[i : i + across]) + (", &" if items[i + across :] else "]")


def tables_file() -> Iterator[str]:
    """The lines of tables.cuf."""
    zeros, pieces = zip(*bessel_pieces(), strict=True)
    groups: list[tuple[str, str, list[Fit]]] = [
        (
            "gamma_series",
            "log_gamma(1 + t)/t, for |t| <= 1/2",
            [Fit(lambda r: mp.loggamma(1 + r) / r, -0.5, 0.5, lambda _: 4, 0.1)],
        ),
        (
            "stirling_series",
            "x*(log_gamma(x) - (x - 1/2)*log(x) + x - log(2*pi)/2), at t = 1/x**2, for x >= 24",
            [Fit(stirling, 0, 1 / 24**2, mp.sqrt, 0.02)],
        ),
        (
            "small_j_series",
            "J0(x), then J1(x)/x, at t = x**2, for x <= 1/2",
            [relative(partial(small_j, order), 0, 0.25) for order in (0, 1)],
        ),
        (
            "small_y_series",
            "x**n*(Yn(x) - 2/pi*log(x)*Jn(x)) for n = 0, then 1, at t = x**2, for x <= 1/2",
            [Fit(partial(small_y, order), 0, 0.25, lambda _: 2) for order in (0, 1)],
        ),
        (
            "hankel_series",
            "Hankel's P0, x*Q0, P1 and x*Q1, at t = 64/x**2, for x >= 8",
            [
                Fit(partial(hankel, order, part), 0, 1, lambda _: 1)
                for order in (0, 1)
                for part in (0, 1)
            ],
        ),
        (
            "piece_series",
            f"J0, J1, Y0 and Y1 over (x - zero), between {BESSEL_BREAKS}, at t = x - middle",
            list(pieces),
        ),
    ]
    yield "! Tables for the functions that are rare enough to loop over one."
    yield NOTICE
    yield "module cuf_math_tables"
    yield "  implicit none"
    starts, terms = [1], []
    for name, meaning, fits in groups:
        yield f"  ! {meaning}"
        yield f"  integer, parameter :: {name} = {len(starts)}"
        for fit in fits:
            terms += [literal(c, 8) for c in solve(fit, 53)]
            starts.append(len(terms) + 1)
    yield "  ! Where each series starts in `series_terms`, which has the lowest degree first."
    yield from array("integer, parameter :: series_starts", [str(s) for s in starts], 16)
    yield from array("real(8), parameter :: series_terms", terms, 3)
    yield "  ! The zero that is divided out of each piece."
    yield from array("real(8), parameter :: zero_heads", [literal(z, 8) for z in zeros], 3)
    tails = [literal(zero - rounded(zero, 53), 8) for zero in zeros]
    yield from array("real(8), parameter :: zero_tails", tails, 3)
    with mp.workprec(1400):
        limbs = [str(int(mp.ldexp(2 / mp.pi, 28 * i)) % 2**28) for i in range(-2, 43)]
    yield "  ! 2/pi in base 2**28. Element i has the weight 2**(-28*(i - 3))."
    yield from array("integer, parameter :: two_over_pi_limbs", limbs, 8)
    yield "end module"


if __name__ == "__main__":
    for file, lines in (("polynomials.cuf", polynomials_file()), ("tables.cuf", tables_file())):
        (LIBRARY / file).write_text("\n".join(lines) + "\n")
