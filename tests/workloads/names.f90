module solver
contains
  subroutine relax(x)
    real(8) :: x
    integer :: i
    do i = 1, 30000000
      x = sqrt(x + i)
    end do
  end subroutine
end module

subroutine driver(x)
  use solver
  real(8) :: x
  call relax(x)
end subroutine

program heat
  real(8) :: x = 1
  call driver(x)
  print *, x
end program
