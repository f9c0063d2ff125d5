/* Scalar diffraction by a round pupil, without aberrations (Gibson and Lanni 1992, with matched indices):
 *
 *     h(r, z) = | integral from 0 to 1 of J0(k NA r rho) exp(i k z sqrt(n^2 - NA^2 rho^2)) rho d rho |^2
 *
 * A confocal's is the product of that for the excitation and that for the emission, summed over the pinhole.
 */
#include "job/optics.h"

#include "job/measured_psf.h"

#include <complex.h>

/* The excitation's wavelength over the emission's: from 0.88 for DAPI to 0.96 for Cy5, and this for GFP. */
static const double STOKES_RATIO = 0.94;
/* In nanometres. Numbers outside were given in another unit. */
static const double SHORTEST_WAVELENGTH = 200, LONGEST_WAVELENGTH = 2000;
/* A voxel's side over the resolution. Outside these, likewise. */
static const double FINEST_VOXEL = 0.02, COARSEST_VOXEL = 20;
static const double WIDEST_PINHOLE = 10;
/* The light in focus is followed to so many radii of the Airy disk, which leaves out 2% of it. */
static const double RINGS = 8;
/* Of a confocal's, in radii and depths of focus beyond the pinhole: it falls as the square of a widefield's.
 */
static const double CONFOCAL_RINGS = 2, CONFOCAL_DEPTHS = 3;
/* Samples of a profile in one Airy radius, and of a voxel in that or in one depth of focus. */
enum { PROFILE_STEPS = 24, VOXEL_STEPS = 12 };

/* Lengths are in micrometres. */
typedef struct lens {
    double aperture, index, wavelength;
    double pinhole; /* Its radius in the specimen. 0 for a widefield microscope. */
} lens;

size_t pel_count_wavelengths(const pel_optics *optics)
{
    size_t count = 0;
    while (count < PEL_MAX_WAVELENGTHS && optics->wavelengths[count] != 0)
        count++;
    return count;
}

pel_optics pel_optics_of_channel(const pel_optics *optics, size_t channel)
{
    return (pel_optics){optics->aperture, {optics->wavelengths[channel]}, optics->index, optics->pinhole};
}

/* From the centre to the first dark ring, and to the first dark spot on the axis. */
static double airy_radius(lens l)
{
    return 0.61 * l.wavelength / l.aperture;
}

static double depth_of_focus(lens l)
{
    return l.wavelength / (l.index - sqrt(l.index * l.index - l.aperture * l.aperture));
}

static lens lens_of(const pel_blur *blur, size_t channel)
{
    const pel_optics *o = &blur->optics;
    lens l = {o->aperture, o->index, o->wavelengths[channel] / 1000};
    if (blur->kind == PEL_BLUR_CONFOCAL)
        l.pinhole = (o->pinhole > 0 ? o->pinhole : 1) * airy_radius(l);
    return l;
}

/* ---- The light at one depth, as a function of the radius ---- */

/* The integral's terms that do not depend on z. It is taken over the rays' angle, in which it is smooth. */
typedef struct pupil {
    size_t rays, radii;
    double *axial_wavenumbers; /* For each ray. */
    float *terms;              /* For each radius, and within that for each ray. */
    double complex *phases;
} pupil;

static pupil pupil_of(pel_run *run, lens l, size_t radii, double step, double deepest)
{
    const double k = 2 * M_PI * l.index / l.wavelength, widest = asin(l.aperture / l.index);
    const double turn = k * widest * hypot((double)radii * step, deepest); /* Of the phase, at most. */
    pupil p = {(size_t)fmin(48 + 1.5 * turn, 4096), radii};
    p.axial_wavenumbers = pel_run_alloc(run, p.rays, sizeof *p.axial_wavenumbers);
    p.terms = pel_run_alloc(run, p.rays * radii, sizeof *p.terms);
    p.phases = pel_run_alloc(run, p.rays, sizeof *p.phases);
    for (size_t ray = 0; ray < p.rays && pel_run_poll(run); ray++) {
        const double angle = widest * ((double)ray + 0.5) / (double)p.rays, sine = sin(angle),
                     cosine = cos(angle);
        p.axial_wavenumbers[ray] = k * cosine;
        for (size_t r = 0; r < radii; r++)
            p.terms[r * p.rays + ray] =
                (float)(j0(k * sine * (double)r * step) * sine * cosine / (double)p.rays);
    }
    return p;
}

static void find_intensity(double *profile, const pupil *p, double z)
{
    for (size_t ray = 0; ray < p->rays; ray++)
        p->phases[ray] = cexp(I * p->axial_wavenumbers[ray] * z);
    for (size_t r = 0; r < p->radii; r++) {
        double complex amplitude = 0;
        for (size_t ray = 0; ray < p->rays; ray++)
            amplitude += p->terms[r * p->rays + ray] * p->phases[ray];
        profile[r] = creal(amplitude * conj(amplitude));
    }
}

/* The light of a profile that falls within a disk whose centre is r steps from the axis. */
static double light_within(const double *profile, size_t radii, double r, double disk)
{
    double sum = 0;
    for (size_t i = (size_t)fmax(r - disk, 0); i + 1 < radii && (double)i < r + disk; i++) {
        const double ring = (double)i + 0.5,
                     cosine = (ring * ring + r * r - disk * disk) / (2 * ring * r + 1e-9);
        sum += (profile[i] + profile[i + 1]) * ring * acos(fmin(fmax(cosine, -1), 1));
    }
    return sum;
}

/* ---- Voxels ---- */

typedef struct microscope {
    lens lens;
    double step; /* Between the radii of a profile. */
    pupil emission, excitation;
    double *emitted, *exciting;
} microscope;

static void add_light_at(double *profile, const microscope *m, double z)
{
    const size_t radii = m->emission.radii;
    find_intensity(m->emitted, &m->emission, z);
    if (m->lens.pinhole > 0)
        find_intensity(m->exciting, &m->excitation, z);
    for (size_t r = 0; r < radii; r++)
        profile[r] += m->lens.pinhole > 0 ? m->exciting[r] * light_within(m->emitted, radii, (double)r,
                                                                          m->lens.pinhole / m->step)
                                          : m->emitted[r];
}

/* The middle of part i of so many, in a voxel that reaches from -1/2 to 1/2. */
static double offset_of(size_t i, size_t parts)
{
    return ((double)i + 0.5) / (double)parts - 0.5;
}

/* Over the pixel at (x, y), whose side is `pitch` steps of the profile. */
static double integrate_pixel(const double *profile, double x, double y, double pitch)
{
    const size_t parts = (size_t)ceil(pitch * VOXEL_STEPS / PROFILE_STEPS);
    double sum = 0;
    for (size_t i = 0; i < parts * parts; i++) {
        const double across = x + offset_of(i % parts, parts), down = y + offset_of(i / parts, parts);
        const double r = pitch * sqrt(across * across + down * down), share = r - floor(r);
        sum += (1 - share) * profile[(size_t)r] + share * profile[(size_t)r + 1];
    }
    return sum;
}

static void draw_slice(pel_vec slice, const double *profile, double pitch)
{
    const ptrdiff_t side = (ptrdiff_t)slice.shape.w, reach = side / 2;
    float *centre = slice.data + reach * side + reach;
    for (ptrdiff_t y = 0; y <= reach; y++)
        for (ptrdiff_t x = 0; x <= y; x++) {
            const float value = (float)integrate_pixel(profile, (double)x, (double)y, pitch);
            for (int quarter = 0; quarter < 4; quarter++) {
                const ptrdiff_t u = quarter & 1 ? -x : x, v = quarter & 2 ? -y : y;
                centre[v * side + u] = centre[u * side + v] = value;
            }
        }
}

static void draw(pel_vec psf, lens l, pel_voxel voxel)
{
    pel_run *run = psf.run;
    const pel_mark mark = pel_run_mark(run);
    const size_t depth = pel_shape_slices(psf.shape) / 2;
    const size_t parts = (size_t)fmax(ceil(VOXEL_STEPS * voxel.z / depth_of_focus(l)), 1);
    microscope m = {l, airy_radius(l) / PROFILE_STEPS};
    const size_t radii = 2 + (size_t)((M_SQRT1_2 * (double)psf.shape.w * voxel.xy + l.pinhole) / m.step);
    const double deepest = (double)(depth + 1) * voxel.z;
    m.emission = pupil_of(run, l, radii, m.step, deepest);
    if (l.pinhole > 0)
        m.excitation =
            pupil_of(run, (lens){l.aperture, l.index, STOKES_RATIO * l.wavelength}, radii, m.step, deepest);
    m.emitted = pel_run_alloc(run, radii, sizeof(double));
    m.exciting = pel_run_alloc(run, radii, sizeof(double));
    double *profile = pel_run_alloc(run, radii, sizeof(double));
    for (size_t z = 0; z <= depth && pel_run_poll(run); z++) {
        memset(profile, 0, radii * sizeof *profile);
        for (size_t i = 0; i < parts; i++)
            add_light_at(profile, &m, ((double)z + offset_of(i, parts)) * voxel.z);
        draw_slice(pel_vec_plane(psf, depth + z), profile, voxel.xy / m.step);
        pel_vec_copy(pel_vec_plane(psf, depth - z), pel_vec_plane(psf, depth + z));
    }
    pel_run_release(run, mark);
}

/* A widefield's light fills a cone, and none is lost out of focus. */
static pel_shape shape_for(lens l, pel_voxel voxel, pel_shape frame)
{
    const bool confocal = l.pinhole > 0;
    const double pinhole = l.pinhole / airy_radius(l), most = PEL_OPTICS_REACH;
    const double far = confocal ? ceil((CONFOCAL_DEPTHS + pinhole) * depth_of_focus(l) / voxel.z) : most;
    const double slices = frame.slices > 1 ? fmin(fmin(far, most), (double)frame.slices - 1) : 0;
    const double cone = slices * voxel.z * tan(asin(l.aperture / l.index));
    const double radius =
        confocal ? CONFOCAL_RINGS * airy_radius(l) + l.pinhole + cone / 4 : RINGS * airy_radius(l) + cone;
    const size_t side =
        2 * (size_t)fmin(ceil(radius / voxel.xy), fmin(most, most * airy_radius(l) / voxel.xy)) + 1;
    return (pel_shape){1, 1, side, side, 2 * (size_t)slices + 1};
}

static void check_lens(pel_run *run, lens l, pel_voxel voxel)
{
    const char *missing = l.aperture == 0     ? "numerical aperture"
                          : l.wavelength == 0 ? "wavelength"
                                              : "immersion index";
    if (l.aperture == 0 || l.wavelength == 0 || l.index == 0)
        pel_run_blame(run, "blur", PEL_ERR_ARGUMENT,
                      "the %s is not known; state it, as in widefield:1.4,520,1.515", missing);
    if (!(l.aperture > 0 && l.aperture < l.index && l.index >= 1 && l.index < 3))
        pel_run_blame(
            run, "blur", PEL_ERR_ARGUMENT,
            "the numerical aperture, %g, must be below the immersion index, %g, which is 1 for air, 1.33 "
            "for water and 1.515 for oil",
            l.aperture, l.index);
    if (!(1000 * l.wavelength >= SHORTEST_WAVELENGTH && 1000 * l.wavelength <= LONGEST_WAVELENGTH))
        pel_run_blame(run, "blur", PEL_ERR_ARGUMENT,
                      "the wavelength must be from %g to %g nanometres, not %g", SHORTEST_WAVELENGTH,
                      LONGEST_WAVELENGTH, 1000 * l.wavelength);
    if (l.pinhole > 0 && !(l.pinhole >= 0.1 * airy_radius(l) && l.pinhole <= WIDEST_PINHOLE * airy_radius(l)))
        pel_run_blame(run, "blur", PEL_ERR_ARGUMENT, "the pinhole must be from 0.1 to %g Airy units",
                      WIDEST_PINHOLE);
    const double across = voxel.xy / airy_radius(l), deep = voxel.z / depth_of_focus(l);
    if (!(across >= FINEST_VOXEL && across <= COARSEST_VOXEL && deep <= COARSEST_VOXEL))
        pel_run_blame(
            run, "voxel", PEL_ERR_ARGUMENT,
            "a voxel of %g by %g micrometres does not suit optics that resolve %.2g by %.2g; state it "
            "with --voxel XY,Z in micrometres",
            voxel.xy, voxel.z, airy_radius(l), depth_of_focus(l));
}

pel_vec pel_optical_kernel(pel_job *job)
{
    pel_run *run = &job->run;
    const pel_blur *blur = &job->problem->blur;
    const pel_shape frame = pel_job_shape(job);
    const pel_voxel voxel = {job->problem->voxel.xy / (double)job->problem->scale,
                             frame.slices > 1 ? job->problem->voxel.z : 0};
    const size_t count = pel_max(pel_count_wavelengths(&blur->optics), 1);
    if (!(voxel.xy > 0) || (frame.slices > 1 && !(voxel.z > 0)))
        pel_run_blame(
            run, "voxel", PEL_ERR_ARGUMENT,
            "a PSF from the optics needs the size of a voxel; state it with --voxel XY,Z in micrometres");
    if (count > 1 && count != frame.c)
        pel_run_blame(run, "blur", PEL_ERR_SHAPE, "%zu wavelengths do not fit %zu channels", count, frame.c);
    size_t longest = 0;
    for (size_t c = 0; c < count; c++) {
        check_lens(run, lens_of(blur, c), voxel);
        longest = blur->optics.wavelengths[c] > blur->optics.wavelengths[longest] ? c : longest;
    }
    pel_shape shape =
        pel_run_ok(run) ? shape_for(lens_of(blur, longest), voxel, frame) : (pel_shape){1, 1, 1, 1};
    shape.c = count;
    const pel_vec psf = pel_vec_host(run, shape);
    for (size_t c = 0; c < count && pel_run_ok(run); c++)
        draw(pel_vec_channel(psf, c), lens_of(blur, c), voxel);
    pel_scale_to_unit_sums(psf);
    return psf;
}
