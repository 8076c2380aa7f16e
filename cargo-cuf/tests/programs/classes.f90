module figures
  implicit none
  type, abstract :: figure
    integer :: id = 1
  contains
    procedure(measure), deferred :: area
    procedure :: larger
    generic :: operator(>) => larger
  end type
  abstract interface
    elemental real function measure(this)
      import :: figure
      class(figure), intent(in) :: this
    end function
  end interface
  type, extends(figure) :: square
    real :: side = 2
  contains
    procedure :: area => square_area
  end type
  type, extends(square) :: stack
    real, allocatable :: layers(:)
  contains
    procedure :: area => stack_area
  end type
  type box
    class(*), allocatable :: item
  end type
contains
  logical function larger(this, other)
    class(figure), intent(in) :: this, other
    larger = this%area() > other%area()
  end function
  elemental real function square_area(this)
    class(square), intent(in) :: this
    square_area = this%side**2
  end function
  elemental real function stack_area(this)
    class(stack), intent(in) :: this
    stack_area = this%square%area()*sum(this%layers)
  end function
  function make() result(r)
    class(figure), allocatable :: r
    r = stack(layers=[1., 2.])
  end function
  integer function sort_of(x)
    class(*), intent(in) :: x
    select type (x)
    type is (integer)
      sort_of = x
    type is (character(*))
      sort_of = -len(x)
    class is (figure)
      sort_of = 100
    class is (square)
      sort_of = 200
    class default
      sort_of = 0
    end select
  end function
  real function total(squares)
    type(square), intent(in) :: squares(2)
    total = sum(squares%side)
  end function
end module

program classes
  use figures
  implicit none
  class(figure), allocatable :: a, b
  class(square), allocatable :: row(:)
  type(box) :: x, y

  allocate (square :: a)
  b = make()
  if (a%area() /= 4 .or. .not. b > a) error stop
  if (same_type_as(a, b) .or. .not. extends_type_of(b, a)) error stop
  a = b
  deallocate (b)
  if (a%area() /= 12) error stop
  allocate (row(2), source=stack(side=1, layers=[5.]))
  row(2)%side = 3
  if (any(row%area() /= [5, 45]) .or. total(row) /= 4) error stop
  x%item = 'four'
  y = x
  x%item = 7
  if (any([sort_of(x%item), sort_of(y%item), sort_of(a), sort_of(1.0)] /= [7, -4, 200, 0])) error stop
  block
    type base
      integer :: i, j
    end type
    type, extends(base) :: more
      integer :: k
    end type
    type(more) :: whole
    class(*), allocatable :: like
    whole = more(base(1, 2), 3)
    if (whole%j /= 2 .or. whole%k /= 3) error stop
    like = base(0, 0)
    select type (copy => transfer([4, 5], like))
    type is (base)
      if (copy%j /= 5) error stop
    class default
      error stop
    end select
  end block
end program
