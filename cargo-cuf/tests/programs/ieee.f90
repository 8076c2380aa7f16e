! The IEEE modules.
program ieee
  use ieee_arithmetic
  use ieee_features, only: ieee_datatype
  implicit none
  real, volatile :: one = 1, zero = 0, x
  real(8) :: all(4)
  logical :: flags(3), gradual
  type(ieee_round_type) :: mode
  type(ieee_status_type) :: status
  call ieee_get_status(status)
  call ieee_set_flag(ieee_all, .false.)
  x = one/zero
  call ieee_get_flag(ieee_usual, flags)
  print *, flags, ieee_class(x) == ieee_positive_inf, ieee_class(-zero) /= ieee_negative_zero
  all = ieee_value(1d0, [ieee_quiet_nan, ieee_negative_inf, ieee_negative_zero, ieee_positive_denormal])
  print *, ieee_is_nan(all), ieee_is_finite(all), ieee_is_negative(all), ieee_is_normal(all)
  print *, ieee_unordered(all, one), ieee_class(all) == ieee_negative_inf
  print *, ieee_next_after(one, 2d0), ieee_logb(10*one), ieee_rem(8*one, 3d0), ieee_scalb(one, 4), ieee_rint(2.5*one)
  call ieee_set_rounding_mode(ieee_down)
  x = one/3
  call ieee_get_rounding_mode(mode)
  call ieee_set_status(status)
  print *, x, mode == ieee_down, ieee_support_rounding(ieee_up, x), ieee_support_nan()
  call ieee_get_rounding_mode(mode)
  call ieee_get_underflow_mode(gradual)
  call ieee_get_halting_mode(ieee_usual, flags)
  print *, mode == ieee_nearest, gradual, flags
end program
