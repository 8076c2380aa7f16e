submodule (shapes) doubling
contains
  module procedure doubled
    doubled = 2*it%area()
  end procedure
end submodule

integer function legacy(n)
  legacy = n + 1
end function
