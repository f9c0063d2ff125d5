/* conv.c: cuts a convolution into blocks of rows and panels of output channels, for threads to share. */
#include "net/executor.h"

enum {
    LINE = PEL_CACHE_LINE / sizeof(float), /* Strides get one more, so that they do not share cache sets. */
    BLOCKS_PER_THREAD = 3,                 /* The fewest that keep threads evenly loaded. */
    NARROW = 16,                           /* Channels. */
    SMALL_FILTER = 256 * 256,              /* Channels in times channels out. */
    LONE_BLOCK = 64, /* Up to this many rows, the weights are read once unless threads would go idle. */
    LEAST_BLOCK = 8,
};

/* Winograd's weights are four times as large. With few tiles, reading them costs what the products save. */
static bool winograd_pays(size_t tiles, size_t filter, bool int16)
{
    return tiles >= (int16 && filter <= 2 * SMALL_FILTER ? 4 : 9);
}

/* A block and its products should stay in a core's own cache while all the weights stream past them. */
static size_t best_block_rows(const pel_layout *l, size_t filter, size_t threads)
{
    const bool small = filter <= SMALL_FILTER;
    if (l->rows <= LONE_BLOCK) {
        const size_t blocks =
            pel_max(l->winograd && small && l->rows > 32 ? 2 : 1, pel_ceil_div(threads, l->panels));
        return pel_max(pel_ceil_div(l->rows, blocks), LEAST_BLOCK);
    }
    if (!l->winograd)
        return l->rows <= 4 * LONE_BLOCK ? 64 : 96;
    return small ? 32 : 48;
}

pel_layout pel_conv_layout(const pel_program *p, const pel_step *s, bool int16, size_t threads)
{
    const pel_tensor source = pel_source_shape(p, s), *y = &p->tensors[s->y[0]];
    const pel_window w = s->window;
    const size_t tiles = pel_ceil_div(y->h, PEL_TILE) * pel_ceil_div(y->w, PEL_TILE);
    const size_t corners = s->shuffled ? 4 : 1, columns = corners * y->width, filter = columns * source.width;

    /* A network's first and last layers have few channels on one side. They cost little, and their errors
     * weigh most: at low noise the first must pick the noise out of a far larger signal. */
    const bool narrow = source.channels <= NARROW || y->channels <= NARROW;
    pel_layout l = {.int16 = int16 && !narrow, .panels = (int)columns / p->panel};
    l.winograd = w.size == 3 && w.stride == 1 && w.pad == 1 && source.h == y->h && source.w == y->w &&
                 winograd_pays(tiles, filter, int16);
    l.positions = l.winograd ? PEL_POSITIONS : 1;
    l.depth = w.size * w.size * source.width;
    if (l.winograd)
        l.depth = l.int16 ? source.width : (int)pel_round_up(source.channels, p->panel / 2);
    l.rows = (int)(l.winograd ? tiles : pel_tensor_pixels(y) / corners);

    const size_t even_share =
        pel_ceil_div(l.rows, pel_ceil_div(l.rows, best_block_rows(&l, filter, threads)));
    l.block_rows = (int)pel_round_up(even_share, l.winograd ? 2 : PEL_ROW_GROUP);
    l.blocks = (int)pel_ceil_div(l.rows, l.block_rows);
    return l;
}

size_t pel_conv_panel_floats(const pel_layout *l, int panel)
{
    const size_t lines =
        l->int16 ? l->depth / 2 + PEL_INT16_HEADER * pel_ceil_div(l->depth, PEL_CHUNK) : (size_t)l->depth;
    return lines * l->positions * panel;
}

/* The strides of a block. Its scales, if any, follow its values. */
static pel_row_block block_shape(const pel_layout *l, const pel_kernels *k, size_t *floats)
{
    pel_row_block b = {
        .positions = l->positions, .depth = l->depth, .vector = (size_t)l->block_rows * k->lanes};
    b.position = pel_round_up(b.vector * (l->depth / (l->int16 ? k->panel : k->lanes)), 2 * LINE) + LINE;
    b.scale_row = l->winograd ? PEL_TILE_SCALES : 1;
    b.excess = b.scale_row * l->block_rows;
    b.scale_chunk = 2 * b.excess;
    *floats = b.position * l->positions + (l->int16 ? b.scale_chunk * pel_ceil_div(l->depth, PEL_CHUNK) : 0);
    return b;
}

/* Each block makes one part of the sums, so the blocks must not depend on the number of threads. */
static bool gathers_sums(const pel_layout *l, const pel_tensor *y)
{
    return y->moments && l->winograd && l->rows > LONE_BLOCK;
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
        .worker = PEL_LOAD_SCRATCH + result_row(l, k) * l->block_rows + block,
        .sums = gathers_sums(l, y) ? (size_t)l->blocks * PEL_SUMS * y->width : 0,
    };
}

typedef struct conv_work {
    pel_step_work job;
    const pel_layout *l;
    const pel_kernels *k;
    size_t half_panel; /* The one, if any, whose second vector has only spare channels. */
    int side;          /* Of the square of outputs that a row stands for. */
    float *sums;
    pel_shares *shares;
} conv_work;

static pel_rows rows_of(const conv_work *c, size_t block)
{
    const int first = (int)block * c->l->block_rows;
    return (pel_rows){first, (int)pel_min(c->l->block_rows, c->l->rows - first)};
}

static pel_row_block block_at(const conv_work *c, float *memory)
{
    size_t floats;
    pel_row_block b = block_shape(c->l, c->k, &floats);
    b.a = memory;
    b.scales = c->l->int16 ? memory + b.position * b.positions : NULL;
    return b;
}

static void load(const conv_work *c, const pel_row_block *b, pel_rows rows, float *scratch)
{
    if (c->l->winograd)
        c->k->load_tiles(b, &c->job.source, rows, scratch);
    else
        c->k->load_pixels(b, &c->job.source, c->job.step->window, rows, scratch);
}

static void finish_panel(const conv_work *c, const pel_row_block *b, size_t block, size_t panel,
                         pel_errands *errands, float *scratch)
{
    const pel_kernels *k = c->k;
    const pel_rows rows = rows_of(c, block);
    const pel_product result = {scratch + PEL_LOAD_SCRATCH, result_row(c->l, k), k->lanes,
                                .half = c->half_panel == panel};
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
static void add_strip(pel_errands *errands, const conv_work *c, int y, int x, int count)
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
static void list_errands(pel_errands *errands, const conv_work *c, size_t block)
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

/* One thread's tasks. It takes whole blocks a turn early, so that it knows what to fetch meanwhile. */
static void work(void *context, size_t index, size_t worker)
{
    (void)index;
    const conv_work *c = context;
    float *scratch = pel_worker_scratch(c->job.e, worker);
    const pel_row_block b =
        block_at(c, scratch + PEL_LOAD_SCRATCH + result_row(c->l, c->k) * c->l->block_rows);
    const size_t tasks = c->shares->tasks, cuts = tasks / c->l->blocks, panels = c->l->panels / cuts;
    size_t cursor = worker, loaded = tasks;
    for (size_t task = pel_shares_take(c->shares, &cursor), next; task < tasks; task = next) {
        const size_t block = task / cuts, first = task % cuts * panels;
        if (block != loaded)
            load(c, &b, rows_of(c, block), scratch);
        loaded = block;

        pel_errands errands;
        errands.done = errands.count = 0;
        next = cuts == 1 ? pel_shares_take(c->shares, &cursor) : tasks;
        if (next < tasks)
            list_errands(&errands, c, next);
        for (size_t panel = first; panel < first + panels; panel++)
            finish_panel(c, &b, block, panel, &errands, scratch);
        if (cuts > 1)
            next = pel_shares_take(c->shares, &cursor);
    }
}

size_t pel_conv_run(const pel_step_work *job)
{
    const pel_executor *e = job->e;
    const pel_layout *l = &job->step->layout;
    const pel_tensor *y = pel_shape_of(e, job->step->y[0]);
    pel_shares shares;
    conv_work c = {*job, l, e->kernels, .shares = &shares, .side = l->winograd ? PEL_TILE : 1};
    c.half_panel = y->width - y->channels >= c.k->lanes ? l->panels - 1 : l->panels;
    c.sums = gathers_sums(l, y) ? e->sums : NULL;

    /* With few blocks a task is one panel of a block. Threads that share a block each load it for themselves,
     * which costs less than passing it between their caches. */
    const size_t blocks = l->blocks;
    const size_t tasks = blocks < BLOCKS_PER_THREAD * e->threads ? blocks * l->panels : blocks;
    const size_t threads = pel_min(e->threads, tasks);
    pel_shares_init(&shares, tasks, threads);
    pel_parallel_for(threads, threads, work, &c);
    return c.sums ? blocks : 0;
}
