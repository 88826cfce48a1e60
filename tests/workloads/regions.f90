! Two parallel regions of one procedure in a module.
module tides
contains
  subroutine rise(level)
    real(8) :: level
    !$omp parallel do reduction(+:level)
    do i = 1, 40000000
      level = level + 1 / dble(i)
    end do
    !$omp parallel do reduction(+:level)
    do i = 1, 40000000
      level = level - 2 / dble(i)
    end do
  end subroutine
end module

program coast
  use tides
  real(8) :: level = 0
  call rise(level)
  print *, level
end program
