#include "operators/turn.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "base/random.h"

/* Neighbouring kernels of a grid may differ by so many pixels, at one standard deviation of the roll. */
static const double CELL_STEP = 0.6;
enum { LEAST_CELLS = 3, MOST_CELLS = 24, LEAST_CELL_SIDE = 24 };

/* A value below this share of a kernel's sum needs no room. */
static const float NEGLIGIBLE = 1e-5F;

/* out[y + down][x + right] += weight in[y][x], about the planes' middles. */
PEL_VECTORISED static void add_moved(pel_vec out, pel_vec in, ptrdiff_t down, ptrdiff_t right, float weight)
{
    const ptrdiff_t h = (ptrdiff_t)in.shape.h, w = (ptrdiff_t)in.shape.w, width = (ptrdiff_t)out.shape.w;
    down += (ptrdiff_t)(out.shape.h / 2) - h / 2;
    right += width / 2 - w / 2;
    const ptrdiff_t first = right < 0 ? -right : 0, end = w < width - right ? w : width - right;
    for (ptrdiff_t y = down < 0 ? -down : 0; y < h && y + down < (ptrdiff_t)out.shape.h; y++) {
        float *restrict to = out.data + (y + down) * width;
        const float *from = in.data + y * w;
        for (ptrdiff_t x = first; x < end; x++)
            to[x + right] += weight * from[x];
    }
}

/* The same by any distance, with bilinear weights. Moving back is its adjoint. */
static void add_shifted(pel_vec out, pel_vec in, double down, double right)
{
    const double top = floor(down), left = floor(right);
    for (int y = 0; y < 2; y++)
        for (int x = 0; x < 2; x++)
            add_moved(out, in, (ptrdiff_t)top + y, (ptrdiff_t)left + x,
                      (float)((1 - fabs(top + y - down)) * (1 - fabs(left + x - right))));
}

static size_t side_for(double reach)
{
    return 2 * (size_t)ceil(reach) + 1;
}

pel_vec pel_motion_along(pel_run *run, const pel_pose path[PEL_MOMENTS])
{
    pel_pose reach = {0};
    for (const pel_pose *p = path; p < path + PEL_MOMENTS; p++)
        reach = (pel_pose){fmax(reach.roll, fabs(round(p->roll))), fmax(reach.down, fabs(p->down)),
                           fmax(reach.right, fabs(p->right))};
    const pel_vec motion =
        pel_vec_host(run, (pel_shape){1, side_for(reach.roll), side_for(reach.down), side_for(reach.right)});
    const pel_vec moment = pel_vec_host(run, (pel_shape){1, 1, 1, 1});
    pel_vec_fill(motion, 0);
    pel_vec_fill(moment, 1. / PEL_MOMENTS);
    for (const pel_pose *p = path; p < path + PEL_MOMENTS && pel_run_ok(run); p++)
        add_shifted(pel_vec_plane(motion, (size_t)(reach.roll + round(p->roll))), moment, p->down, p->right);
    return motion;
}

static double roll_in(pel_vec motion, size_t plane)
{
    return (double)plane - ((double)motion.shape.c - 1) / 2;
}

/* With the rolls counted from `level`. */
static void draw_kernel(pel_vec kernel, pel_vec motion, pel_offset at, double level)
{
    pel_vec_fill(kernel, 0);
    for (size_t i = 0; i < motion.shape.c && pel_run_ok(kernel.run); i++) {
        const double roll = roll_in(motion, i) - level;
        add_shifted(kernel, pel_vec_plane(motion, i), roll * at.right, -roll * at.down);
    }
}

void pel_turn_kernel(pel_vec kernel, pel_vec motion, pel_offset at)
{
    draw_kernel(kernel, motion, at, 0);
}

void pel_turn_gather(pel_vec motion, pel_vec kernel, pel_offset at)
{
    for (size_t i = 0; i < motion.shape.c && pel_run_ok(kernel.run); i++)
        add_shifted(pel_vec_plane(motion, i), kernel, -roll_in(motion, i) * at.right,
                    roll_in(motion, i) * at.down);
}

/* ---- A grid of its kernels. ---- */

/* The mean over time of a power of the roll. */
static double moment_of_roll(pel_vec motion, double power)
{
    double sum = 0;
    for (size_t i = 0; i < motion.shape.c; i++)
        sum += pow(roll_in(motion, i), power) * pel_vec_mean(pel_vec_plane(motion, i));
    return sum * (double)(motion.shape.h * motion.shape.w);
}

static size_t cells_for(pel_vec motion, double side, double radius)
{
    const double wanted =
        fmax(ceil(sqrt(moment_of_roll(motion, 2)) * side / radius / CELL_STEP), LEAST_CELLS);
    return (size_t)fmax(fmin(fmin(wanted, MOST_CELLS), side / LEAST_CELL_SIDE), 1);
}

/* Without the borders that are empty in all of them. */
static pel_vec trimmed(pel_vec kernels)
{
    const size_t h = kernels.shape.h, w = kernels.shape.w;
    size_t top = h / 2, left = w / 2;
    for (size_t i = 0; i < pel_vec_size(kernels) && pel_run_ok(kernels.run); i++) {
        if (kernels.data[i] < NEGLIGIBLE)
            continue;
        top = pel_min(top, pel_min(i / w % h, h - 1 - i / w % h));
        left = pel_min(left, pel_min(i % w, w - 1 - i % w));
    }
    const pel_vec cut = pel_vec_resized(kernels, h - 2 * top, w - 2 * left);
    pel_vec_window(cut, kernels, (ptrdiff_t)top, (ptrdiff_t)left, PEL_EDGE_ZERO);
    for (size_t k = 0; k < cut.shape.n; k++) {
        const pel_vec kernel = pel_vec_item(cut, k);
        pel_vec_scale(kernel, 1 / (pel_vec_mean(kernel) * (double)pel_vec_size(kernel)), kernel);
    }
    return cut;
}

pel_blur_field pel_turn_field(pel_vec motion, size_t rows, size_t columns, double h, double w)
{
    const double radius = hypot(h, w) / 2;
    rows = rows ? rows : cells_for(motion, h, radius);
    columns = columns ? columns : cells_for(motion, w, radius);
    const double level = moment_of_roll(motion, 1);
    const size_t room = motion.shape.c + 1;
    const pel_vec kernels =
        pel_vec_shaped(motion, (pel_shape){rows * columns, 1, motion.shape.h + room, motion.shape.w + room});
    for (size_t y = 0; y < rows; y++) {
        for (size_t x = 0; x < columns; x++) {
            const pel_offset at = {(((double)y + 0.5) / (double)rows - 0.5) * h / radius,
                                   (((double)x + 0.5) / (double)columns - 0.5) * w / radius};
            draw_kernel(pel_vec_item(kernels, y * columns + x), motion, at, level);
        }
    }
    return pel_field_of_grid(trimmed(kernels), rows, columns, h, w);
}

/* ---- A random motion. ---- */

enum { WAVES = 3, AXES = 3, REACH = 9 };

/* How far the path reaches from its mean at the most, in pixels: by the roll at the corners, and by each
 * shift.
 */
static const double LEAST_REACH[AXES] = {5, 2, 2};

/* Over an exposure, a hand's tremor is a few slow waves. */
static void draw_course(double course[PEL_MOMENTS], pel_stream *random, double least_reach)
{
    double mean = 0, furthest = 0;
    memset(course, 0, PEL_MOMENTS * sizeof *course);
    for (int wave = 1; wave <= WAVES; wave++) {
        const double height = (0.2 + pel_uniform(random)) / wave, phase = 2 * M_PI * pel_uniform(random);
        for (int t = 0; t < PEL_MOMENTS; t++)
            course[t] += height * sin(phase + 2. * wave * t / PEL_MOMENTS);
    }
    for (int t = 0; t < PEL_MOMENTS; t++)
        mean += course[t] / PEL_MOMENTS;
    for (int t = 0; t < PEL_MOMENTS; t++)
        furthest = fmax(furthest, fabs(course[t] - mean));
    const double reach = least_reach + (REACH - least_reach) * pel_uniform(random);
    for (int t = 0; t < PEL_MOMENTS; t++)
        course[t] = (course[t] - mean) * reach / furthest;
}

pel_blur_field pel_random_turn(pel_run *run, uint64_t seed, size_t rows, size_t columns, double h, double w)
{
    pel_stream random = {.seed = seed, .draw = UINT64_MAX};
    double courses[AXES][PEL_MOMENTS];
    for (int axis = 0; axis < AXES; axis++)
        draw_course(courses[axis], &random, LEAST_REACH[axis]);
    pel_pose path[PEL_MOMENTS];
    for (int t = 0; t < PEL_MOMENTS; t++)
        path[t] = (pel_pose){courses[0][t], courses[1][t], courses[2][t]};
    return pel_turn_field(pel_motion_along(run, path), rows, columns, h, w);
}
