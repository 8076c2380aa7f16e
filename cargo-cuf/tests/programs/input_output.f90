module settings
  integer :: depth = 1
  namelist /tuning/ depth
end module

program input_output
  use settings, knobs => tuning, levels => depth
  implicit none
  type point
    integer :: id
    real :: at(2)
    character(2) :: tag
  end type
  type(point) :: p(2), q(2)
  integer :: unit, status, n, i, a(4, 2), order(2)
  character(40) :: line, lines(4)
  namelist /state/ n, p, levels

  p = [point(1, [1.5, 2.5], 'ab'), point(2, [3.5, 4.5], 'cd')]
  open (newunit=unit, status='scratch', form='unformatted')
  write (unit) p
  rewind (unit)
  read (unit) q(2:1:-1)
  if (q(1)%tag /= 'cd' .or. q(2)%at(2) /= 2.5) error stop
  read (unit, end=10) q
  error stop
10 close (unit)

  a = 0
  order = [4, 1]
  line = '3 10 20 30 7 8'
  read (line, *) n, (a(i, 1), i=1, n), a(order, 2)
  if (any(a /= reshape([10, 20, 30, 0, 8, 0, 0, 7], [4, 2]))) error stop
  n = 1000
  line = 'x'
  read (line, *, iostat=status) n, (a(i, 1), i=1, n)
  if (status <= 0) error stop
  write (lines(1:3:2), '(2i3)') a(1:2, :) + 1
  if (lines(1) /= ' 11 21' .or. lines(3) /= '  9  1') error stop
  write (line, '(a, f4.1)') label(4), p(1)%at(1)
  if (line /= 'n=4 1.5') error stop
  write (line, '(ru, g8.2)') 99.0
  if (line /= ' 99.') error stop
  line = '&state n=9, p(2)%at(1)=0.25 /'
  read (line, nml=state)
  if (n /= 9 .or. p(2)%at(1) /= 0.25) error stop
  line = '&tuning depth=2 / &state depth=3 /'
  read (line, nml=knobs)
  if (levels /= 2) error stop
  read (line, nml=state)
  if (levels /= 3) error stop
contains
  function label(n)
    integer, intent(in) :: n
    character(3) :: label
    write (label, '("n=", i1)') n
  end function
end program
