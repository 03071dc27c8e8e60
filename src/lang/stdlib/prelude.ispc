struct RNGState { unsigned int z1, z2, z3, z4; };
