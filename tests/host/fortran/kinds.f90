module kinds
  implicit none
contains
  real function third()
    third = 1.0/3.0
  end function
end module

! It must not become the `main` of a Rust program.
program unused
  error stop
end program
