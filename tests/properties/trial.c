#include "properties/trial.h"

#include "base/memory.h"
#include "operators/zoo.h"

#include <stdio.h>
#include <stdlib.h>

void check_property(void **state)
{
    const property *p = *state;
    const char *factor = getenv("PELLUCID_TRIALS"), *only = getenv("PELLUCID_TRIAL");
    const size_t first = only ? strtoul(only, NULL, 10) : 0;
    const size_t end =
        only ? first + 1 : (size_t)ceil((double)p->trials * (factor ? strtod(factor, NULL) : 1));
    size_t failures = 0;
    for (size_t number = first; number < end; number++) {
        trial t = {.stream.seed = number};
        p->check(&t);
        failures += t.failed;
        if (only)
            print_message("trial %zu:%s\n", number, t.description);
    }
    assert_true(end > first);
    assert_int_equal(failures, 0);
}

void describe(trial *t, const char *format, ...)
{
    const size_t used = strlen(t->description);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(t->description + used, sizeof t->description - used, format, arguments);
    va_end(arguments);
}

bool expect(trial *t, bool holds, const char *format, ...)
{
    if (holds)
        return true;
    char message[640];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (!t->failed)
        print_error("PELLUCID_TRIAL=%zu:%s\n", (size_t)t->stream.seed, t->description);
    print_error("    %s\n", message);
    t->failed = true;
    return false;
}

void expect_at_most(trial *t, const char *what, double value, double limit)
{
    expect(t, value <= limit, "%s is %g, above %g", what, value, limit);
}

pel_run run_of(const trial *t, size_t threads)
{
    pel_run run = pel_run_begin(threads);
    run.seed = t->stream.seed;
    return run;
}

void expect_success(trial *t, pel_run *run)
{
    pel_error error = {0};
    const pel_status status = pel_run_end(run, &error);
    expect(t, status == PEL_OK, "the run failed: %s", error.message);
}

size_t between(trial *t, size_t least, size_t most)
{
    return least + (size_t)(pel_uniform(&t->stream) * (double)(most - least + 1));
}

bool one_in(trial *t, size_t n)
{
    return between(t, 1, n) == 1;
}

double log_uniform(trial *t, double least, double most)
{
    return least * pow(most / least, pel_uniform(&t->stream));
}

size_t awkward_side(trial *t, size_t most)
{
    static const size_t sides[] = {1,  1,  2,  3,  4,  5,   7,   8,   13,  16,  17,  31,   32,   33,   47,
                                   63, 64, 65, 67, 97, 127, 128, 129, 256, 257, 509, 1021, 1024, 2053, 4999};
    const size_t side = ONE_OF(t, sides);
    return side <= most && !one_in(t, 3) ? side : between(t, 1, most);
}

pel_shape any_shape(trial *t, size_t pixels)
{
    const size_t one = awkward_side(t, (size_t)sqrt((double)pixels)), other = awkward_side(t, pixels / one);
    const size_t channels = between(t, 1, 3);
    return one_in(t, 2) ? (pel_shape){1, channels, one, other} : (pel_shape){1, channels, other, one};
}

pel_vec any_kernel(trial *t, pel_run *run, size_t planes, size_t h, size_t w)
{
    pel_shape shape = {1, one_in(t, 4) ? planes : 1, 0, 0};
    const bool huge = h * w <= 400 && one_in(t, 4);
    shape.h = awkward_side(t, huge ? pel_min(3 * h + 2, 40) : 10);
    shape.w = awkward_side(t, huge ? pel_min(3 * w + 2, 40) : 10);
    describe(t, " kernel %zux%zux%zu", shape.h, shape.w, shape.c);
    return random_kernel(run, shape);
}

pel_vec any_mask(trial *t, pel_run *run, pel_shape shape)
{
    enum { SCATTERED, NEARLY_ALL, BOX, ROWS };
    static const char *const names[] = {"scattered", "nearly all", "box", "rows"};
    const size_t kind = between(t, SCATTERED, ROWS);
    const size_t top = between(t, 0, shape.h - 1), bottom = between(t, top, shape.h - 1);
    const size_t left = between(t, 0, shape.w - 1), right = between(t, left, shape.w - 1);
    describe(t, " mask (%s) x%zu", names[kind], shape.c);
    const pel_vec mask = random_vec(run, shape);
    PEL_MAP(mask, ABOVE, .a = mask, .p = kind == NEARLY_ALL ? 2 : -0.5);
    for (size_t i = 0; kind >= BOX && i < pel_vec_size(mask); i++) {
        const size_t y = i / shape.w % shape.h, x = i % shape.w;
        const bool missing = kind == ROWS ? y % 2 : top <= y && y <= bottom && left <= x && x <= right;
        mask.data[i] = missing ? 0 : 1;
    }
    mask.data[0] = 1;
    return mask;
}
