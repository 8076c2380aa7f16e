! Unformatted files: a record for each particle, whole fields and their sections, a stream, and direct access.
program restarts
  implicit none
  integer, parameter :: dp = kind(1.0d0), particles = 100000, n = 64
  type :: particle
    integer :: id
    real(dp) :: position(3), velocity(3)
  end type
  type(particle), allocatable :: swarm(:)
  type(particle) :: one
  real(dp), allocatable :: field(:,:,:), inner(:,:,:)
  real(dp) :: total, column(n)
  real :: sample
  integer :: unit, i, j, k, pass, length
  allocate(swarm(particles), field(0:n+1, 0:n+1, 0:n+1), inner(n, n, n))
  do i = 1, particles
    swarm(i) = particle(i, [1, 2, 3]*0.001_dp*i, [3, 2, 1]/real(i, dp))
  end do
  field = reshape([(mod(i, 1013)/8.0_dp, i = 1, size(field))], shape(field))
  total = 0
  do pass = 1, 3
    open(newunit=unit, file='restart.bin', form='unformatted', status='replace')
    write(unit) particles, n
    do i = 1, particles
      write(unit) swarm(i)%id, swarm(i)%position, swarm(i)%velocity
    end do
    write(unit) field
    write(unit) field(1:n, 1:n, 1:n)
    write(unit) (((field(i, j, k), i = 1, n), j = 1, n), k = 1, n)
    rewind(unit)
    read(unit) length
    do i = 1, length
      read(unit) one
      total = total + one%position(2) + one%velocity(1)
    end do
    read(unit) field
    do k = 1, 2
      read(unit) inner
      total = total + sum(inner)
    end do
    close(unit, status='delete')

    open(newunit=unit, file='probe.bin', access='stream', status='replace')
    do i = 1, particles
      write(unit) real(swarm(i)%position(1))
    end do
    rewind(unit)
    do i = 1, particles
      read(unit) sample
      total = total + sample
    end do
    close(unit, status='delete')

    inquire(iolength=length) column
    open(newunit=unit, file='columns.bin', access='direct', recl=length, status='replace')
    do k = 1, n
      do j = 1, n
        write(unit, rec=j + n*(k - 1)) inner(:, j, k)
      end do
    end do
    do i = 1, n*n
      read(unit, rec=1 + mod(37*i, n*n)) column
      total = total + column(1 + mod(i, n))
    end do
    close(unit, status='delete')
  end do
  print *, total
end program
