#include "priors/estimators.h"

#include "base/embed.h"
#include "base/memory.h"
#include "models/compact.h"
#include "net/net.h"

PEL_EMBED(pel_estimators);

enum { BATCH = 4 };

static const struct {
    const char *prefix;
    int planes, answers;
} questions[] = {[PEL_ASK_NOISE] = {"noise.", 14, 22}, [PEL_ASK_MISFIT] = {"misfit.", 8, 2}};

typedef struct estimator {
    pel_weights *weights;
    pel_compact network;
    pel_graph *graph;
    pel_net *net;
} estimator;

static void destroy(void *state)
{
    estimator *e = state;
    if (e->net)
        e->net->ops->destroy(e->net);
    pel_graph_destroy(e->graph);
    pel_weights_close(e->weights);
    pel_free(e);
}

static void build(estimator *e, pel_question question, pel_run *run)
{
    if (pel_weights_parse(&e->weights, pel_estimators_start, PEL_EMBEDDED_SIZE(pel_estimators), &run->error))
        return;
    e->graph = pel_weights_graph(e->weights, questions[question].planes);
    e->network = (pel_compact){questions[question].prefix, .conditions = 1};
    pel_graph_output(e->graph,
                     pel_compact_build(&e->network, e->weights, e->graph, questions[question].answers));
    if (pel_weights_check_graph(e->weights, e->graph, &run->error) == PEL_OK)
        pel_net_create(&e->net, e->graph, PEL_PRECISION_EXACT, run);
}

/* NULL if the run fails. */
static const estimator *estimator_for(pel_question question, pel_run *run)
{
    void **slot = pel_run_ok(run) ? pel_run_slot(run, &questions[question], destroy) : NULL;
    if (slot && !*slot) {
        if ((*slot = pel_alloc_zeroed(1, sizeof(estimator))))
            build(*slot, question, run);
        else
            pel_run_fail(run, PEL_ERR_MEMORY, "out of memory for an estimator");
    }
    return slot && pel_run_ok(run) ? *slot : NULL;
}

/* Both have room for whole batches, past the tiles that their shapes count. */
static pel_vec batched(pel_run *run, size_t tiles, int planes, size_t side)
{
    pel_vec v =
        pel_vec_host(run, (pel_shape){pel_round_up(pel_max(tiles, 1), BATCH), (size_t)planes, side, side});
    pel_vec_fill(v, 0);
    v.shape.n = tiles;
    return v;
}

pel_vec pel_question_planes(pel_run *run, pel_question question, size_t tiles)
{
    return batched(run, tiles, questions[question].planes, PEL_TILE);
}

pel_vec pel_ask(pel_question question, pel_vec planes)
{
    pel_run *run = planes.run;
    const pel_vec answers = batched(run, planes.shape.n, questions[question].answers, PEL_BLOCKS_ACROSS);
    const estimator *e = estimator_for(question, run);
    float *conditioning = e ? pel_run_alloc(run, e->graph->conditioning_size, sizeof(float)) : NULL;
    pel_net_plan *plan;
    if (!conditioning ||
        e->net->ops->plan(&plan, e->net, (pel_net_plan_spec){BATCH, PEL_TILE, PEL_TILE, false}, run))
        return answers;
    pel_compact_condition(&e->network, conditioning, (const double[]){1});
    for (size_t first = 0; first < planes.shape.n && pel_run_poll(run); first += BATCH) {
        float *output = pel_vec_item(answers, first).data;
        e->net->ops->forward(plan, &output, pel_vec_item(planes, first).data, conditioning, run);
    }
    e->net->ops->plan_destroy(plan);
    return answers;
}

double pel_answer_error(float log_error)
{
    return expf(fminf(log_error, 2)) + 0.02;
}
