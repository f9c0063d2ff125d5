/* conv.c: cuts a convolution into blocks of rows and panels of output channels, and shares them among
 * threads. */
#include <stdatomic.h>

#include "net/executor.h"

enum {
    LINE = PEL_CACHE_LINE / sizeof(float), /* Strides get one more, so that they do not share cache sets. */
    SMALL_FILTER = 256 * 128,              /* Channels in times channels out. */
    LONE_BLOCK = 64,                       /* Up to this many rows, the weights are best read only once. */
};

/* Winograd's weights are four times as large. With few tiles, reading them costs what the products save. */
static bool winograd_pays(size_t tiles, size_t filter, bool int16)
{
    return tiles >= (int16 && filter <= 4 * SMALL_FILTER ? 4 : 9);
}

/* A block and its products should stay in a core's own cache, while all the weights stream past each block.
 */
static size_t best_block_rows(const pel_layout *l, size_t filter)
{
    if (l->rows <= LONE_BLOCK)
        return LONE_BLOCK;
    if (!l->winograd)
        return l->rows <= 4 * LONE_BLOCK ? 32 : 48;
    return filter <= SMALL_FILTER ? 24 : 48;
}

pel_layout pel_conv_layout(const pel_program *p, const pel_step *s, bool int16, size_t threads)
{
    const pel_tensor source = pel_source_shape(p, s), *y = &p->tensors[s->y[0]];
    const pel_window w = s->window;
    const size_t tiles = pel_ceil_div(y->h, PEL_TILE) * pel_ceil_div(y->w, PEL_TILE);
    const size_t corners = s->shuffled ? 4 : 1, columns = corners * y->width, filter = columns * source.width;

    pel_layout l = {.int16 = int16, .panels = (int)columns / p->panel};
    l.winograd = w.size == 3 && w.stride == 1 && w.pad == 1 && source.h == y->h && source.w == y->w &&
                 winograd_pays(tiles, filter, int16);
    l.positions = l.winograd ? PEL_POSITIONS : 1;
    l.depth = l.winograd ? source.width : w.size * w.size * source.width;
    l.rows = (int)(l.winograd ? tiles : pel_tensor_pixels(y) / corners);

    const size_t even_share = pel_ceil_div(l.rows, pel_ceil_div(l.rows, best_block_rows(&l, filter)));
    l.block_rows = (int)pel_round_up(even_share, l.winograd ? 2 : PEL_ROW_GROUP);
    l.blocks = (int)pel_ceil_div(l.rows, l.block_rows);
    l.staged = (size_t)l.blocks < 3 * threads;
    return l;
}

size_t pel_conv_panel_floats(const pel_layout *l, int panel)
{
    const size_t lines = l->int16 ? l->depth / 2 + pel_ceil_div(l->depth, PEL_CHUNK) : (size_t)l->depth;
    return lines * l->positions * panel;
}

/* The strides of a block. Its scales, if any, follow its values. */
static pel_block block_shape(const pel_layout *l, const pel_kernels *k, size_t *floats)
{
    pel_block b = {.positions = l->positions, .depth = l->depth, .vector = (size_t)l->block_rows * k->lanes};
    b.position = pel_round_up(b.vector * (l->depth / (l->int16 ? k->panel : k->lanes)), 2 * LINE) + LINE;
    b.scale_row = l->winograd ? PEL_TILE_SCALES : 1;
    b.scale_chunk = b.scale_row * l->block_rows;
    *floats = b.position * l->positions + (l->int16 ? b.scale_chunk * pel_ceil_div(l->depth, PEL_CHUNK) : 0);
    return b;
}

static size_t result_row(const pel_layout *l, const pel_kernels *k)
{
    return l->winograd ? (size_t)PEL_POSITIONS * k->panel + LINE : (size_t)k->panel;
}

pel_needs pel_conv_needs(const pel_program *p, const pel_step *s, const pel_kernels *k)
{
    const pel_layout *l = &s->layout;
    const pel_tensor *y = &p->tensors[s->y[0]];
    size_t block;
    block_shape(l, k, &block);
    return (pel_needs){
        .worker = PEL_LOAD_SCRATCH + result_row(l, k) * l->block_rows + (l->staged ? 0 : block),
        .shared = l->staged ? block * l->blocks : 0,
        .sums = l->winograd && y->moments ? (size_t)l->blocks * PEL_SUMS * y->width : 0,
    };
}

typedef struct conv_job {
    pel_job job;
    const pel_layout *l;
    const pel_kernels *k;
    pel_block shape;
    size_t block_floats;
    int side;         /* Of the square of outputs that a row stands for. */
    size_t load_rows; /* For one task of a staged load. */
    float *sums;
    atomic_size_t next_block;
} conv_job;

static pel_rows rows_of(const conv_job *c, size_t block)
{
    const int first = (int)block * c->l->block_rows;
    return (pel_rows){first, (int)pel_min(c->l->block_rows, c->l->rows - first), 0};
}

static pel_block block_at(const conv_job *c, float *memory)
{
    pel_block b = c->shape;
    b.a = memory;
    b.scales = c->l->int16 ? memory + b.position * b.positions : NULL;
    return b;
}

static void load(const conv_job *c, const pel_block *b, pel_rows rows, float *scratch)
{
    if (c->l->winograd)
        c->k->load_tiles(b, &c->job.source, rows, scratch);
    else
        c->k->load_pixels(b, &c->job.source, c->job.step->window, rows, scratch);
}

static void finish_panel(const conv_job *c, const pel_block *b, size_t block, size_t panel,
                         pel_errands *errands, float *scratch)
{
    const pel_kernels *k = c->k;
    const pel_rows rows = rows_of(c, block);
    const pel_result result = {scratch + PEL_LOAD_SCRATCH, result_row(c->l, k), k->lanes};
    k->multiply(result, b, c->l->weights + panel * pel_conv_panel_floats(c->l, k->panel), rows.count,
                errands);
    float *sums = c->sums ? c->sums + block * PEL_SUMS * c->job.sink.width : NULL;
    if (c->l->winograd)
        k->store_tiles(&c->job.sink, sums, result, rows, (int)panel * k->panel);
    else
        k->store_pixels(&c->job.sink, result, rows, (int)panel * k->panel);
}

/* Pixels [left, right) of lines [top, bottom). */
typedef struct box {
    int top, bottom, left, right;
} box;

/* Adds what lies inside an h x w image, which is stored at half that size if `up` is 1. */
static void add_errands(pel_errands *errands, const float *image, int h, int w, size_t width, int up, box b)
{
    const int top = b.top > 0 ? b.top >> up : 0, bottom = ((b.bottom < h ? b.bottom : h) + up) >> up;
    const int left = b.left > 0 ? b.left >> up : 0, right = ((b.right < w ? b.right : w) + up) >> up;
    for (int y = top; image && left < right && y < bottom && errands->count < PEL_MAX_ERRANDS; y++) {
        const float *line = image + (size_t)y * (w >> up) * width;
        errands->ranges[errands->count++] =
            (pel_range){(const char *)(line + left * width), (const char *)(line + right * width)};
    }
}

/* Adds what `count` rows side by side will write and read. The first is number x of line y. */
static void add_strip(pel_errands *errands, const conv_job *c, int y, int x, int count)
{
    const pel_source *in = &c->job.source;
    const pel_sink *out = &c->job.sink;
    const int side = out->scatter ? 2 : c->side;
    const box written = {y * side, (y + 1) * side, x * side, (x + count) * side};
    add_errands(errands, out->y, out->h, out->w, out->width, 0, written);
    if (out->residual != out->y)
        add_errands(errands, out->residual, out->h, out->w, out->width, out->residual_up, written);

    const pel_window w = c->job.step->window;
    const int step = c->side * w.stride, reach = w.size - w.stride - w.pad;
    const box read = {y * step - w.pad, (y + 1) * step + reach, x * step - w.pad, (x + count) * step + reach};
    for (int i = 0; i < 2; i++)
        add_errands(errands, in->x[i], in->h, in->w, in->width[i], in->up, read);
}

/* Lists the memory that a block will touch, paced to be spread over the products of the block before it. */
static void list_errands(pel_errands *errands, const conv_job *c, size_t block)
{
    const pel_layout *l = c->l;
    const pel_rows rows = rows_of(c, block);
    const int across = (int)pel_ceil_div(c->job.step->window.w, c->side), end = rows.first + rows.count;
    for (int row = rows.first, count; row < end; row += count) {
        count = (int)pel_min(across - row % across, end - row);
        add_strip(errands, c, row / across, row % across, count);
    }
    size_t bytes = 0;
    for (int i = 0; i < errands->count; i++)
        bytes += errands->ranges[i].to - errands->ranges[i].from;
    const size_t vectors = l->depth / (l->int16 ? c->k->panel : c->k->lanes);
    const size_t turns = vectors * l->positions * l->panels * pel_ceil_div(l->block_rows, c->k->piece_rows);
    errands->pace = (int)pel_ceil_div(bytes / PEL_CACHE_LINE, turns);
}

/* One thread's share of the blocks. It claims each a turn early, so that it knows what to fetch meanwhile. */
static void whole_blocks(void *context, size_t index, size_t worker)
{
    (void)index;
    conv_job *c = context;
    float *scratch = pel_worker_scratch(c->job.e, worker);
    const pel_block b = block_at(c, scratch + PEL_LOAD_SCRATCH + result_row(c->l, c->k) * c->l->block_rows);
    const size_t blocks = c->l->blocks;
    for (size_t block = atomic_fetch_add(&c->next_block, 1), next; block < blocks; block = next) {
        load(c, &b, rows_of(c, block), scratch);
        pel_errands errands;
        errands.done = errands.count = 0;
        if ((next = atomic_fetch_add(&c->next_block, 1)) < blocks)
            list_errands(&errands, c, next);
        for (int panel = 0; panel < c->l->panels; panel++)
            finish_panel(c, &b, block, panel, &errands, scratch);
    }
}

static void staged_load(void *context, size_t index, size_t worker)
{
    const conv_job *c = context;
    const size_t block = index % c->l->blocks, at = index / c->l->blocks * c->load_rows;
    const pel_rows all = rows_of(c, block);
    const pel_block b = block_at(c, c->job.e->shared + block * c->block_floats);
    if (at < (size_t)all.count)
        load(c, &b, (pel_rows){all.first + (int)at, (int)pel_min(c->load_rows, all.count - at), (int)at},
             pel_worker_scratch(c->job.e, worker));
}

static void staged_panel(void *context, size_t index, size_t worker)
{
    const conv_job *c = context;
    const size_t block = index % c->l->blocks;
    const pel_block b = block_at(c, c->job.e->shared + block * c->block_floats);
    finish_panel(c, &b, block, index / c->l->blocks, NULL, pel_worker_scratch(c->job.e, worker));
}

size_t pel_conv_run(const pel_job *job)
{
    const pel_executor *e = job->e;
    const pel_layout *l = &job->step->layout;
    const size_t blocks = l->blocks;
    conv_job c = {*job, l, e->kernels, .side = l->winograd ? PEL_TILE : 1,
                  .load_rows = l->winograd ? 4 : PEL_ROW_GROUP};
    c.shape = block_shape(l, c.k, &c.block_floats);
    c.sums = l->winograd && pel_shape_of(e, job->step->y[0])->moments ? e->sums : NULL;
    if (l->staged) {
        pel_parallel_for(e->threads, blocks * pel_ceil_div(l->block_rows, c.load_rows), staged_load, &c);
        pel_parallel_for(e->threads, blocks * l->panels, staged_panel, &c);
    } else {
        pel_parallel_for(e->threads, e->threads, whole_blocks, &c);
    }
    return c.sums ? blocks : 0;
}
