"""What a unit goes through: steady time, an upset, a trip, a start that never comes."""
