! What a program asks of the system, as far as every run gives the same answer.
program system_calls
  implicit none
  character(16) :: text, date, time
  character(400) :: folder
  integer :: n, status, values(8), k4, rate4
  integer(8) :: k8(2), rate8
  integer, allocatable :: seed(:)
  real :: x(2, 3), times(2)
  real(8) :: y(2), seconds
  call get_command_argument(command_argument_count() + 1, text, n, status)
  print *, iargc(), n, status > 0, text
  call get_environment_variable('PATH', text(:0), status=status)
  call getenv('CUF_NO_SUCH_NAME', text)
  print *, status, text
  call execute_command_line('exit 3', exitstat=status)
  n = system('true')
  print *, status, n, getcwd(folder), folder(1:1), chdir('/no/such/folder'), getpid() > 0
  call system_clock(k4, rate4)
  call system_clock(k8(1), rate8)
  call system_clock(count=k8(2))
  call cpu_time(seconds)
  print *, rate4, rate8, k8(2) >= k8(1), seconds >= 0, etime(times) >= 0
  call date_and_time(date, time, values=values)
  write (text, '(i4,2i2.2)') values(1:3)
  print *, date == text, time(7:7)
  call random_seed(size=n)
  allocate (seed(n))
  call random_seed(get=seed)
  call random_number(y(1))
  call random_seed(put=seed)
  call random_number(y(2))
  x = -1
  call random_number(x(1, :))
  print *, y(1) == y(2), x >= 0 .and. x < 1
  call srand(7)
  print *, irand(), rand()
  call declared_external()
  call flush(6)
  call flush(77)
  if (values(1) < 0) pause
  call exit(0)
  print *, 'not reached'
end program

! Other compilers have these in a library.
subroutine declared_external()
  implicit none
  integer, external :: iargc, getpid, hostnm, system
  external :: getarg, getenv, sleep, flush, abort, exit
  character(400) :: given, expected
  call getarg(0, given)
  call get_command_argument(0, expected)
  if (given /= expected .or. iargc() /= 0) call abort()
  call getenv('PATH', given)
  call get_environment_variable('PATH', expected)
  if (given /= expected .or. getpid() <= 0) call exit(3)
  call sleep(0)
  call flush(6)
  if (hostnm(given) /= 0) error stop 'hostnm'
  if (system('false') == 0) error stop 'system'
end subroutine
