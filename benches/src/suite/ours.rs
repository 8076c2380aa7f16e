//! Launches the suite's Fortran through its bindings.

use cuf_sys::{Array, Device, Element, Launch, Stream, View, ViewMut};

use super::cases::Argument::{self, Double, Doubles, Int, Ints, Real, Reals};
use super::cases::{Case, Shape};
use super::{Side, Who};
use crate::Result;

type Held = Argument<Array<i32>, Array<f32>, Array<f64>>;

/// Launches the kernel of that name, and gives its totals.
type Launcher = fn(&str, &Stream, Launch<'_>, &mut [Held]) -> Result<Vec<f64>>;

pub struct Ours {
    name: &'static str,
    launcher: Launcher,
    stream: Stream,
    shape: Shape,
    arguments: Vec<Held>,
    totals: Vec<f64>,
}

impl Ours {
    pub fn new(case: &Case, who: Who, device: &Device) -> Result<Self> {
        let stream = device.stream()?;
        let hold = |argument: &Argument| {
            Ok(match argument {
                Int(value) => Int(*value),
                Real(value) => Real(*value),
                Double(value) => Double(*value),
                Ints(values) => Ints(stream.upload(values)?),
                Reals(values) => Reals(stream.upload(values)?),
                Doubles(values) => Doubles(stream.upload(values)?),
            })
        };
        let arguments = case.arguments.iter().map(hold).collect::<Result<_>>()?;
        let launcher = match who {
            Who::Checked => checked::launch,
            Who::Unchecked => unchecked::launch,
            Who::Explicit => explicit::launch,
            Who::Peer => return Err("a peer is not in Fortran".into()),
        };
        let (name, shape) = (case.kernel.name, case.shape);
        Ok(Ours { name, launcher, stream, shape, arguments, totals: Vec::new() })
    }
}

impl Side for Ours {
    fn run(&mut self, times: usize) -> Result<()> {
        let launch = match self.shape {
            Shape::Launch { grid: [x, y, z], block: [a, b, c] } => {
                self.stream.launch((x, y, z), (a, b, c))
            }
            Shape::Totals(_) => self.stream.launch(1, 1),
        };
        for _ in 0..times {
            self.totals = (self.launcher)(self.name, &self.stream, launch, &mut self.arguments)?;
        }
        Ok(self.stream.synchronize()?)
    }

    fn results(&mut self) -> Result<Vec<Vec<f64>>> {
        fn read<T: Element + Into<f64>>(array: &Array<T>) -> Result<Vec<Vec<f64>>> {
            Ok(vec![array.to_vec()?.into_iter().map(Into::into).collect()])
        }
        match (self.shape, self.arguments.last()) {
            (Shape::Totals(_), _) => Ok(self.totals.iter().map(|&total| vec![total]).collect()),
            (_, Some(Ints(array))) => read(array),
            (_, Some(Reals(array))) => read(array),
            (_, Some(Doubles(array))) => read(array),
            _ => Err(format!("`{}` gives nothing", self.name).into()),
        }
    }
}

fn view<T: Element, const N: usize>(array: &Array<T>, shape: [i32; N]) -> Result<View<'_, T, N>> {
    Ok(array.view().reshape(shape.map(|extent| extent as usize))?)
}

fn view_mut<T: Element, const N: usize>(
    array: &mut Array<T>,
    shape: [i32; N],
) -> Result<ViewMut<'_, T, N>> {
    Ok(array.view_mut().reshape(shape.map(|extent| extent as usize))?)
}

macro_rules! library {
    ($module:ident, $library:literal) => {
        pub(super) mod $module {
            use super::*;

            pub(crate) mod fortran {
                cuf_sys::include_cuf!($library);
            }

            #[rustfmt::skip]
            pub(super) fn launch(name: &str, stream: &Stream, on: Launch<'_>, arguments: &mut [Held]) -> Result<Vec<f64>> {
                use fortran::*;
                let (mut first, mut second) = (0.0, 0.0);
                match (name, arguments) {
                    ("triad", [Int(n), Double(s), Doubles(b), Doubles(c), Doubles(a)]) => {
                        triad_m::triad(on, *n, *s, b, c, a)?;
                    }
                    ("inner", [Int(n), Doubles(x), Doubles(y)]) => {
                        inner_m::inner(stream, *n, x, y, &mut first)?;
                        return Ok(vec![first]);
                    }
                    ("transposed", [Int(n), Int(m), Reals(a), Reals(b)]) => {
                        transposed_m::transposed(on, *n, *m, &view(a, [*n, *m])?, &mut view_mut(b, [*m, *n])?)?;
                    }
                    ("multiply", [Int(n), Int(m), Int(l), Reals(a), Reals(b), Reals(c)]) => {
                        let (a, b) = (view(a, [*n, *m])?, view(b, [*m, *l])?);
                        multiply_m::multiply(on, *n, *m, *l, &a, &b, &mut view_mut(c, [*n, *l])?)?;
                    }
                    ("stencil", [Int(nx), Int(ny), Int(nz), Double(rate), Doubles(u), Doubles(v)]) => {
                        let shape = [*nx, *ny, *nz];
                        stencil_m::stencil(on, *nx, *ny, *nz, *rate, &view(u, shape)?, &mut view_mut(v, shape)?)?;
                    }
                    ("boltzmann", [Int(nx), Int(ny), Real(omega), Reals(old), Reals(new)]) => {
                        let shape = [*nx, *ny, 9];
                        boltzmann_m::boltzmann(on, *nx, *ny, *omega, &view(old, shape)?, &mut view_mut(new, shape)?)?;
                    }
                    ("nbody", [Int(n), Reals(x), Reals(mass), Reals(a)]) => {
                        nbody_m::nbody(on, *n, &view(x, [*n, 3])?, mass, &mut view_mut(a, [*n, 3])?)?;
                    }
                    ("options", [Int(n), Real(r), Real(v), Reals(spot), Reals(strike), Reals(years), Reals(price)]) => {
                        options_m::options(on, *n, *r, *v, spot, strike, years, &mut view_mut(price, [*n, 2])?)?;
                    }
                    ("falloff", [Int(n), Double(beta), Double(energy), Doubles(t), Doubles(density), Doubles(rate)]) => {
                        falloff_m::falloff(on, *n, *beta, *energy, t, density, rate)?;
                    }
                    ("sparse", [Int(n), Int(entries), Ints(start), Ints(column), Doubles(a), Doubles(x), Doubles(y)]) => {
                        sparse_m::sparse(on, *n, *entries, start, column, a, x, y)?;
                    }
                    ("histogram", [Int(n), Reals(x), Ints(counts)]) => histogram_m::histogram(on, *n, x, counts)?,
                    ("prefix", [Int(n), Int(m), Ints(a), Ints(sums)]) => {
                        prefix_m::prefix(on, *n, *m, &view(a, [*n, *m])?, &mut view_mut(sums, [*n, *m])?)?;
                    }
                    ("thomas", [Int(m), Int(n), Doubles(a), Doubles(b), Doubles(c), Doubles(d), Doubles(work), Doubles(x)]) => {
                        let shape = [*m, *n];
                        let (a, b, c, d) = (view(a, shape)?, view(b, shape)?, view(c, shape)?, view(d, shape)?);
                        thomas_m::thomas(on, *m, *n, &a, &b, &c, &d, &mut view_mut(work, shape)?, &mut view_mut(x, shape)?)?;
                    }
                    ("residual", [Int(nx), Int(ny), Int(nz), Doubles(u), Doubles(f)]) => {
                        let (u, f) = (view(u, [*nx, *ny, *nz])?, view(f, [*nx, *ny, *nz])?);
                        residual_m::residual(stream, *nx, *ny, *nz, &u, &f, &mut first, &mut second)?;
                        return Ok(vec![first, second]);
                    }
                    _ => return Err(format!("`{name}` takes other arguments").into()),
                }
                Ok(Vec::new())
            }
        }
    };
}

library!(checked, "checked");
library!(unchecked, "unchecked");
library!(explicit, "explicit");
