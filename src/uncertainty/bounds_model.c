#include "uncertainty/bounds_model.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "base/random.h"

const double pel_quantile_levels[PEL_QUANTILES] = {0.75, 0.95, 0.995};

/* Smaller errors count as this one, which keeps their logarithm finite. */
static const float LEAST_ERROR = 1e-4F;

enum { LAYERS = 3, MOST_STEPS = 16000, STRIPS_PER_STEP = 8 };

static const size_t WIDTHS[LAYERS + 1] = {PEL_FEATURES, PEL_HIDDEN_1, PEL_HIDDEN_2, PEL_OUTPUTS};
_Static_assert((int)PEL_FEATURES < PEL_STRIP, "a strip holds the gradient of one output's weights and bias");

/* The inputs of each layer, and the last one's outputs. */
typedef struct activity {
    pel_strip *at[LAYERS + 1];
} activity;

/* out += the sum over k < count of factors[k stride] in[k]. Both passes of the network are made of this. */
PEL_VECTORISED static void accumulate(pel_strip *out, const float *factors, size_t stride,
                                      const pel_strip *in, size_t count)
{
    pel_strip sum = *out;
    for (size_t k = 0; k < count; k++)
        for (size_t i = 0; i < PEL_STRIP; i++)
            sum.at[i] += factors[k * stride] * in[k].at[i];
    *out = sum;
}

PEL_VECTORISED static void forward(const pel_error_model *model, activity a)
{
    for (size_t f = 0; f < PEL_FEATURES; f++) {
        const float least = model->least[f], most = model->most[f];
        const float middle = (least + most) / 2, scale = most - least > 1e-3F ? 2 / (most - least) : 0;
        for (size_t i = 0; i < PEL_STRIP; i++)
            a.at[0][f].at[i] = scale * (pel_clampf(a.at[0][f].at[i], least, most) - middle);
    }
    const float *w = model->weights;
    for (size_t layer = 0; layer < LAYERS; layer++) {
        const size_t inputs = WIDTHS[layer];
        const float lowest = layer + 1 < LAYERS ? 0 : -INFINITY; /* ReLU, except at the end. */
        for (size_t o = 0; o < WIDTHS[layer + 1]; o++, w += inputs + 1) {
            pel_strip *out = &a.at[layer + 1][o];
            for (size_t i = 0; i < PEL_STRIP; i++)
                out->at[i] = w[inputs];
            accumulate(out, w, 1, a.at[layer], inputs);
            for (size_t i = 0; i < PEL_STRIP; i++)
                out->at[i] = out->at[i] < lowest ? lowest : out->at[i];
        }
    }
}

float pel_log_reach(const pel_example *example, size_t side)
{
    return logf(fmaxf(side ? example->error : -example->error, LEAST_ERROR));
}

void pel_model_predict(pel_strip quantiles[PEL_OUTPUTS], const pel_error_model *model,
                       pel_strip features[PEL_FEATURES])
{
    pel_strip first[PEL_HIDDEN_1], second[PEL_HIDDEN_2];
    forward(model, (activity){{features, first, second, quantiles}});
    for (size_t q = 1; q < PEL_OUTPUTS; q++)
        for (size_t i = 0; i < PEL_STRIP && q % PEL_QUANTILES > 0; i++)
            quantiles[q].at[i] = pel_clampf(quantiles[q].at[i], quantiles[q - 1].at[i] + 0.1F, INFINITY);
}

/* ---- Fitting. ---- */

/* Adds one layer's share to the gradient of its weights, from the loss's gradient `slopes` at its outputs. */
static void add_weight_gradient(float *gradient, size_t layer, const pel_strip *in, const pel_strip *slopes)
{
    const size_t inputs = WIDTHS[layer];
    pel_strip by_example[PEL_STRIP] = {0};
    for (size_t i = 0; i < PEL_STRIP; i++) {
        for (size_t k = 0; k < inputs; k++)
            by_example[i].at[k] = in[k].at[i];
        by_example[i].at[inputs] = 1;
    }
    for (size_t o = 0; o < WIDTHS[layer + 1]; o++) {
        pel_strip row = {0};
        accumulate(&row, slopes[o].at, 1, by_example, PEL_STRIP);
        for (size_t k = 0; k <= inputs; k++)
            gradient[o * (inputs + 1) + k] += row.at[k];
    }
}

/* Replaces each activity by the loss's gradient there, from the last layer back. */
static void backward(float *gradient, const pel_error_model *model, activity a)
{
    size_t start = PEL_MODEL_WEIGHTS;
    for (size_t layer = LAYERS; layer-- > 0;) {
        const size_t row = WIDTHS[layer] + 1, outputs = WIDTHS[layer + 1];
        start -= row * outputs;
        add_weight_gradient(gradient + start, layer, a.at[layer], a.at[layer + 1]);
        for (size_t k = 0; layer > 0 && k < WIDTHS[layer]; k++) {
            pel_strip slope = {0}, *in = &a.at[layer][k];
            accumulate(&slope, model->weights + start + k, row, a.at[layer + 1], outputs);
            for (size_t i = 0; i < PEL_STRIP; i++)
                in->at[i] = in->at[i] > 0 ? slope.at[i] : 0;
        }
    }
}

/* The pinball loss of a strip of random examples, whose minimum is at the quantile (Koenker and Bassett
 * 1978). Each level's is divided by the standard deviation of its gradient, so that all count alike. */
static void add_gradient(float *gradient, const pel_error_model *model, const pel_example *const *examples,
                         size_t count, pel_stream *stream)
{
    pel_strip features[PEL_FEATURES], first[PEL_HIDDEN_1], second[PEL_HIDDEN_2], out[PEL_OUTPUTS],
        truth[PEL_SIDES];
    for (size_t i = 0; i < PEL_STRIP; i++) {
        const pel_example *example = examples[(size_t)(pel_uniform(stream) * (double)count)];
        for (size_t f = 0; f < PEL_FEATURES; f++)
            features[f].at[i] = example->features[f];
        for (size_t side = 0; side < PEL_SIDES; side++)
            truth[side].at[i] = pel_log_reach(example, side);
    }
    const activity a = {{features, first, second, out}};
    forward(model, a);
    for (size_t q = 0; q < PEL_OUTPUTS; q++) {
        const double level = pel_quantile_levels[q % PEL_QUANTILES], spread = sqrt(level * (1 - level));
        for (size_t i = 0; i < PEL_STRIP; i++)
            out[q].at[i] = (float)(((truth[q / PEL_QUANTILES].at[i] <= out[q].at[i]) - level) / spread);
    }
    backward(gradient, model, a);
}

/* Random weights that keep the signal's size, and outputs that start at the mean. */
static void initialise(pel_error_model *model, const pel_example *const *examples, size_t count,
                       pel_stream *stream)
{
    double mean = 0;
    memcpy(model->least, examples[0]->features, sizeof model->least);
    memcpy(model->most, examples[0]->features, sizeof model->most);
    for (size_t i = 0; i < count; i++) {
        mean += pel_log_reach(examples[i], examples[i]->error > 0) / (double)count;
        for (size_t f = 0; f < PEL_FEATURES; f++) {
            model->least[f] = fminf(model->least[f], examples[i]->features[f]);
            model->most[f] = fmaxf(model->most[f], examples[i]->features[f]);
        }
    }
    float *w = model->weights;
    for (size_t layer = 0; layer < LAYERS; layer++)
        for (size_t o = 0; o < WIDTHS[layer + 1]; o++) {
            for (size_t k = 0; k < WIDTHS[layer]; k++)
                *w++ = (float)((2 * pel_uniform(stream) - 1) * sqrt(3 / (double)WIDTHS[layer]));
            *w++ = layer + 1 < LAYERS ? 0.1F : (float)(mean + (double)(o % PEL_QUANTILES));
        }
}

/* Adam (Kingma and Ba 2015), with a rate that falls to 0 and a little decay of the weights. */
void pel_model_fit(pel_error_model *model, const pel_example *const *examples, size_t count)
{
    pel_stream stream = {0};
    initialise(model, examples, count, &stream);
    float momentum[PEL_MODEL_WEIGHTS] = {0}, squares[PEL_MODEL_WEIGHTS] = {0};
    const size_t steps = pel_min(MOST_STEPS, 200 + count / 50);
    for (size_t step = 0; step < steps; step++) {
        float gradient[PEL_MODEL_WEIGHTS] = {0};
        for (size_t s = 0; s < STRIPS_PER_STEP; s++)
            add_gradient(gradient, model, examples, count, &stream);
        const float rate = 0.015F * (1 - (float)step / (float)steps);
        const float warmth = 1 - powf(0.99F, (float)(step + 1));
        for (size_t i = 0; i < PEL_MODEL_WEIGHTS; i++) {
            gradient[i] += 1e-12F; /* An idle unit's averages would decay into slow denormal numbers. */
            momentum[i] += 0.1F * (gradient[i] - momentum[i]);
            squares[i] += 0.01F * (gradient[i] * gradient[i] - squares[i]);
            const float push = momentum[i] / (sqrtf(squares[i] / warmth) + 1e-6F);
            model->weights[i] -= rate * (push + 0.02F * model->weights[i]);
        }
    }
}
