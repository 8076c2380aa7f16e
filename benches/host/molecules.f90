! Molecular dynamics with a vector type and its operators, neighbour lists, and a polymorphic potential.
module vectors
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  type :: vector
    real(dp) :: x = 0, y = 0, z = 0
  end type
  interface operator(+)
    module procedure plus
  end interface
  interface operator(-)
    module procedure minus
  end interface
  interface operator(*)
    module procedure scaled
  end interface
  interface operator(.dot.)
    module procedure dot
  end interface
contains
  elemental type(vector) function plus(a, b)
    type(vector), intent(in) :: a, b
    plus = vector(a%x + b%x, a%y + b%y, a%z + b%z)
  end function

  elemental type(vector) function minus(a, b)
    type(vector), intent(in) :: a, b
    minus = vector(a%x - b%x, a%y - b%y, a%z - b%z)
  end function

  elemental type(vector) function scaled(s, a)
    real(dp), intent(in) :: s
    type(vector), intent(in) :: a
    scaled = vector(s*a%x, s*a%y, s*a%z)
  end function

  elemental real(dp) function dot(a, b)
    type(vector), intent(in) :: a, b
    dot = a%x*b%x + a%y*b%y + a%z*b%z
  end function
end module

module dynamics
  use vectors
  implicit none
  type, abstract :: potential
    real(dp) :: cutoff = 2.5_dp
  contains
    procedure(pair), deferred :: evaluate
  end type
  abstract interface
    pure subroutine pair(self, r2, energy, force)
      import
      class(potential), intent(in) :: self
      real(dp), intent(in) :: r2
      real(dp), intent(out) :: energy, force
    end subroutine
  end interface
  type, extends(potential) :: lennard_jones
    real(dp) :: depth = 1
  contains
    procedure :: evaluate
  end type
  type :: atom
    type(vector) :: position, velocity, force
    integer, allocatable :: near(:)
  end type
  type :: system
    real(dp) :: side, energy
    type(atom), allocatable :: atoms(:)
    class(potential), allocatable :: law
  contains
    procedure :: separation, find_neighbours, find_forces, advance
  end type
contains
  pure subroutine evaluate(self, r2, energy, force)
    class(lennard_jones), intent(in) :: self
    real(dp), intent(in) :: r2
    real(dp), intent(out) :: energy, force
    real(dp) :: inverse
    inverse = 1/r2
    energy = 4*self%depth*(inverse**6 - inverse**3)
    force = 24*self%depth*(2*inverse**6 - inverse**3)*inverse
  end subroutine

  pure type(vector) function separation(self, i, j) result(d)
    class(system), intent(in) :: self
    integer, intent(in) :: i, j
    d = self%atoms(i)%position - self%atoms(j)%position
    d = d - self%side*vector(floor(d%x/self%side + 0.5_dp), floor(d%y/self%side + 0.5_dp), floor(d%z/self%side + 0.5_dp))
  end function

  subroutine find_neighbours(self)
    class(system), intent(inout) :: self
    type(vector) :: d
    integer :: i, j
    do i = 1, size(self%atoms)
      self%atoms(i)%near = [integer ::]
      do j = i + 1, size(self%atoms)
        d = self%separation(i, j)
        if ((d.dot.d) < (self%law%cutoff + 0.3_dp)**2) self%atoms(i)%near = [self%atoms(i)%near, j]
      end do
    end do
  end subroutine

  subroutine find_forces(self)
    class(system), intent(inout) :: self
    type(vector) :: d
    real(dp) :: energy, force
    integer :: i, j, k
    self%atoms%force = vector()
    self%energy = 0
    do i = 1, size(self%atoms)
      do k = 1, size(self%atoms(i)%near)
        j = self%atoms(i)%near(k)
        d = self%separation(i, j)
        if ((d.dot.d) > self%law%cutoff**2) cycle
        call self%law%evaluate(d.dot.d, energy, force)
        self%atoms(i)%force = self%atoms(i)%force + force*d
        self%atoms(j)%force = self%atoms(j)%force - force*d
        self%energy = self%energy + energy
      end do
    end do
  end subroutine

  subroutine advance(self, dt)
    class(system), intent(inout) :: self
    real(dp), intent(in) :: dt
    self%atoms%velocity = self%atoms%velocity + dt/2*self%atoms%force
    self%atoms%position = self%atoms%position + dt*self%atoms%velocity
    call self%find_forces()
    self%atoms%velocity = self%atoms%velocity + dt/2*self%atoms%force
  end subroutine
end module

program molecules
  use dynamics
  implicit none
  integer, parameter :: n = 9
  type(system) :: box
  integer :: i, step
  box%side = 1.1_dp*n
  box%law = lennard_jones()
  allocate(box%atoms(n**3))
  do i = 0, n**3 - 1
    box%atoms(i + 1)%position = 1.1_dp*vector(mod(i, n), mod(i/n, n), i/n**2)
    box%atoms(i + 1)%velocity = vector(sin(1.0_dp*i), cos(2.0_dp*i), sin(3.0_dp*i))
  end do
  do step = 0, 299
    if (mod(step, 20) == 0) call box%find_neighbours()
    call box%advance(0.002_dp)
  end do
  print *, box%energy, sum(box%atoms%velocity.dot.box%atoms%velocity)
end program
