#include "samplers/methods.h"

#include "samplers/baseline.h"
#include "samplers/classical.h"
#include "samplers/imex.h"

const char *const pel_method_names[] = {
    "imex", "dps", "diffpir", "ddrm", "red-diff",        "mgps", "daps", "sc0", "sc",
    "vm0",  "vm",  "nc",      "pc",   "richardson-lucy", NULL};

/* The published schedules end at 0.01, and DAPS's at 0.1. From below that they would run upwards. */
static const double LEAST_TAU_MAX = 0.1;

/* The settings that a method reads, beside `calls` and `seed`. */
enum { ZETA = 1, ETA = 2, TAU_C = 4, CORRECTORS = 8, DIRECT = 16 };

static const struct {
    pel_sampler *sample;
    long calls, fewest_calls;
    unsigned reads;
    bool needs_gradient;
} methods[] = {
    [PEL_METHOD_IMEX] = {pel_imex_sample, 100, 2, ZETA | ETA | TAU_C | CORRECTORS | DIRECT, false},
    [PEL_METHOD_DPS] = {pel_dps, 1000, 2, ZETA, true},
    [PEL_METHOD_DIFFPIR] = {pel_diffpir, 100, 2, ZETA | ETA, false},
    [PEL_METHOD_DDRM] = {pel_ddrm, 100, 2, ETA, false},
    [PEL_METHOD_RED_DIFF] = {pel_red_diff, 100, 2, ETA, false},
    [PEL_METHOD_MGPS] = {pel_mgps, 814, 7, ETA, true},
    [PEL_METHOD_DAPS] = {pel_daps, 500, 2, ETA, false},
    [PEL_METHOD_SC0] = {pel_time_stepped, 100, 2, ZETA, false},
    [PEL_METHOD_SC] = {pel_time_stepped, 100, 2, ZETA, false},
    [PEL_METHOD_VM0] = {pel_predictor_only, 100, 2, ZETA, false},
    [PEL_METHOD_VM] = {pel_predictor_only, 100, 2, ZETA, false},
    [PEL_METHOD_NC] = {pel_predictor_only, 100, 2, ZETA | TAU_C | DIRECT, false},
    [PEL_METHOD_PC] = {pel_imex_sample, 100, 2, ZETA | ETA | TAU_C | CORRECTORS | DIRECT, false},
    [PEL_METHOD_RICHARDSON_LUCY] = {pel_richardson_lucy, 0, 0, 0, false},
};

/* A setting that a method does not read is refused, or a sweep over it would look like a result. */
static void refuse_unread_settings(pel_run *run, const pel_sampling *s)
{
    const char *const names[] = {"zeta", "eta", "tau-c", "correctors", "direct"};
    const bool set[] = {!isnan(s->zeta), !isnan(s->eta), !isnan(s->tau_c), s->correctors >= 0, s->direct};
    for (size_t i = 0; i < PEL_COUNT(set); i++)
        if (set[i] && !(methods[s->method].reads >> i & 1))
            pel_run_blame(run, names[i], PEL_ERR_ARGUMENT, "the method %s has no setting %s",
                          pel_method_names[s->method], names[i]);
}

static void sample(pel_vec x, pel_posterior *p, const pel_sampling *settings)
{
    pel_sampling s = *settings;
    s.calls = s.calls > 0 ? s.calls : methods[s.method].calls;
    refuse_unread_settings(p->run, &s);
    if (s.calls < methods[s.method].fewest_calls)
        pel_run_blame(p->run, "calls", PEL_ERR_ARGUMENT, "the method %s needs at least %ld calls",
                      pel_method_names[s.method], methods[s.method].fewest_calls);
    if (methods[s.method].needs_gradient && !p->prior->ops->gradient)
        pel_run_blame(p->run, "method", PEL_ERR_UNSUPPORTED,
                      "the method %s needs a prior with a gradient, and this has none",
                      pel_method_names[s.method]);
    if (p->prior->tau_max < LEAST_TAU_MAX)
        pel_run_blame(
            p->run, "method", PEL_ERR_UNSUPPORTED,
            "the method %s needs a prior that covers noise up to at least %g, and this one ends at %g",
            pel_method_names[s.method], LEAST_TAU_MAX, p->prior->tau_max);
    if (!pel_run_ok(p->run))
        return;
    const pel_mark mark = pel_run_mark(p->run);
    methods[s.method].sample(x, p, &s);
    pel_run_release(p->run, mark);
}

pel_sampler *pel_method_sampler(pel_method method)
{
    return (size_t)method < PEL_COUNT(methods) ? sample : NULL;
}

bool pel_is_fast(const pel_sampling *s)
{
    const bool tuned =
        s->correctors >= 0 || !isnan(s->zeta) || !isnan(s->tau_c) || !isnan(s->eta) || s->direct;
    return s->preset == PEL_PRESET_FAST && s->method == PEL_METHOD_IMEX && !tuned;
}
