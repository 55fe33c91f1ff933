"""What is done alike for every kind of system: enrolling, scoring, silence, cohorts and combining parts."""
