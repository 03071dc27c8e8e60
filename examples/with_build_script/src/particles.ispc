enum Floor { STICKY, BOUNCY };

struct Particle {
    float height, speed;
    int bounces;
};

// Lets the particles fall for one step, and gives the number that are in the air.
export uniform int fall(uniform Particle particles[], uniform int count, uniform float dt, uniform Floor type) {
    int airborne = 0;
    foreach (i = 0 ... count) {
        Particle p = particles[i];
        p.speed -= 8 * dt;
        p.height += p.speed * dt;
        if (p.height > 0) {
            ++airborne;
        } else {
            p.height = 0;
            p.speed *= type == BOUNCY ? -0.5f : 0;
            ++p.bounces;
        }
        particles[i] = p;
    }
    return reduce_add(airborne);
}
