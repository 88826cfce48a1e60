use strict;
use warnings;

my %seen;
$seen{ sprintf '%x', $_ * 2654435761 % 1000003 }++ for 1 .. 700000;
print scalar( grep { /(\d)\1/ } sort keys %seen ), "\n";
