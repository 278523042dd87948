from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t


# table.h documents these kernels.
cdef extern from "table.h":
    enum: BUNDLE
    enum: CANDIDATE_STRIDE
    enum: DRAWN_ROWS
    enum: FAINT
    enum: GUIDE_TOP
    enum: PANEL_ROWS
    enum: STRIP_BYTES

    ctypedef struct Window:
        const char* data
        Py_ssize_t n_rows, n_columns, row_stride, column_stride
        bint is_float32

    ctypedef struct ByteNode:
        int32_t column, set, waits
        uint32_t first_leaf, right_leaf, threshold

    ctypedef struct Channel:
        const int32_t* amounts
        int32_t start, stop, total
        float mean

    ctypedef struct Span:
        int32_t low, high

    ctypedef struct Samples:
        int32_t* rows
        int32_t* weights

    ctypedef struct LeftSide:
        int32_t count, weight, below, above

    ctypedef struct Draw:
        uint64_t seed
        float least_chance, slope

    ctypedef struct Moments:
        int64_t gradients, products, hessians, sizes

    ctypedef struct Cuts:
        int32_t feature, offset, start, stop, missing_right

    ctypedef enum Arithmetic:
        DOUBLES, SINGLES, WORDS

    ctypedef struct Adjustment:
        const char* line_shift
        const char* lane_shift
        const char* line_scale

    ctypedef struct Upcoming:
        const char* rows[PANEL_ROWS]
        Py_ssize_t next, count, item_size

    ctypedef enum Term:
        SQUARED_DIFFERENCE, ABSOLUTE_DIFFERENCE, PRODUCT

    ctypedef struct Curve:
        float a, b, softening

    ctypedef enum Law:
        STUDENT_PULL, CURVE_PULL, CURVE_PUSH

    ctypedef struct Body:
        float[3] position
        float mass

    ctypedef struct Grid:
        float* values
        Py_ssize_t stride
        float[2] origin
        float density

    ctypedef struct Kernels:
        void pack(const Window*, const double*, const double*, double*, Py_ssize_t) noexcept nogil
        void add_dots(const double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, const double*,
                      Py_ssize_t, Py_ssize_t, double*, Py_ssize_t) noexcept nogil
        void add_window_dots(const Window*, const double*, const double*, double*) noexcept nogil
        void add_combinations(const double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, const double*,
                              Py_ssize_t, Py_ssize_t, double*, Py_ssize_t) noexcept nogil
        void add_gram(const double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, double*,
                      const Window*) noexcept nogil
        void add_column_sums(const double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, const double*,
                             double*, Py_ssize_t) noexcept nogil
        void combine_rows(const double*, const int32_t*, Py_ssize_t, const double*, Py_ssize_t,
                          Py_ssize_t, double*) noexcept nogil
        void add_scaled(double, const double*, double*, Py_ssize_t) noexcept nogil
        void softmax(double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, double*) noexcept nogil
        void exponentials(const double*, double, Py_ssize_t, double*) noexcept nogil
        void logistic_gradients(const double*, const double*, Py_ssize_t, float*, float*,
                                float*) noexcept nogil
        void sum_gradients(const float*, const float*, const float*, const float*, Py_ssize_t,
                           double*) noexcept nogil
        Py_ssize_t make_cells(const float*, const float*, const float*, Py_ssize_t, double, double,
                              int64_t*) noexcept nogil
        void draw_rows(const Draw*, Py_ssize_t, Py_ssize_t, const float*, const float*, uint8_t*,
                       float*) noexcept nogil
        void cumulate_cells(int64_t*, Py_ssize_t, Py_ssize_t, Py_ssize_t, int64_t*) noexcept nogil
        void add_cells(const int64_t*, int, Py_ssize_t, int64_t*) noexcept nogil
        void add_moments(const int32_t*, Py_ssize_t, const int64_t*, Moments*) noexcept nogil
        Py_ssize_t best_cut(const int64_t**, const int64_t*, Py_ssize_t, const Cuts*, Py_ssize_t,
                            double, double, double, float*) noexcept nogil
        void sort_distinct(const uint32_t*, Py_ssize_t, uint32_t*) noexcept nogil
        Py_ssize_t divide_rows(const int32_t*, Py_ssize_t, const uint8_t*, const uint8_t*,
                               const uint8_t*, int32_t*) noexcept nogil
        void find_bins(const double*, Py_ssize_t, const double*, const float*, Py_ssize_t,
                       uint16_t*) noexcept nogil
        void find_float_bins(const float*, Py_ssize_t, const float*, Py_ssize_t,
                             uint16_t*) noexcept nogil
        void route(const ByteNode*, Py_ssize_t, const uint8_t*, const uint8_t*,
                   uint8_t*) noexcept nogil
        Span gather_bins(const uint16_t*, Py_ssize_t, const int32_t*, Py_ssize_t,
                         int32_t*) noexcept nogil
        LeftSide divide_samples(Samples, const int32_t*, Py_ssize_t, int32_t,
                                Samples) noexcept nogil
        void sums_up_to(const int32_t*, Py_ssize_t, const Channel*, Py_ssize_t,
                        int32_t*) noexcept nogil
        void cumulate(int32_t*, Py_ssize_t, Py_ssize_t, int32_t*) noexcept nogil
        Py_ssize_t best_contrast(const int32_t*, const Channel*, Py_ssize_t, Py_ssize_t, Py_ssize_t,
                                 int32_t, int32_t, float*) noexcept nogil
        void pack_panel(const char**, bint, const double*, Py_ssize_t, Py_ssize_t, const double*,
                        double, float*) noexcept nogil
        void panel_norms(const float*, Py_ssize_t, float*) noexcept nogil
        void panel_distances(const float*, const float*, Py_ssize_t, const float*, Py_ssize_t,
                             const float*, const int32_t*, Py_ssize_t, float*) noexcept nogil
        float round_row(const void*, bint, double, Py_ssize_t, const double*, double,
                        float*) noexcept nogil
        void row_distances(const float*, const float*, Py_ssize_t, Py_ssize_t, const float*,
                           const float*, const int32_t*, Py_ssize_t, Upcoming*,
                           float*) noexcept nogil
        uint32_t bound_nearest(const float*, Py_ssize_t, const float*, float, int32_t*, float*,
                               float*) noexcept nogil
        double add_gap(const void*, bint, const double*, double, Py_ssize_t, double*) noexcept nogil
        double gap_product(const void*, bint, const double*, const double*,
                           Py_ssize_t) noexcept nogil
        void add_roots(const float*, Py_ssize_t, const float*, const float*, double*) noexcept nogil
        double squared_distance(const double*, const double*, Py_ssize_t) noexcept nogil
        void whitened_norms(const double*, Py_ssize_t, const double*, const double*, int, double*,
                            double*) noexcept nogil
        void pair_sums(Term, const float**, Py_ssize_t, const float*, Py_ssize_t, Py_ssize_t,
                       float*, Py_ssize_t) noexcept nogil
        Py_ssize_t list_up_to(const float*, Py_ssize_t, float, int32_t*) noexcept nogil
        uint32_t lanes_near_box(bint, const double*, Py_ssize_t, const double*,
                                const double*) noexcept nogil
        uint32_t lanes_near_point(bint, const double*, Py_ssize_t, const double*, double,
                                  double*) noexcept nogil
        void add_forces(Law, Py_ssize_t, const Curve*, const float*, const float*, const int32_t*,
                        const float*, Py_ssize_t, float, float*) noexcept nogil
        void repel_bundle(const float*, int, const Body*, Py_ssize_t, float*) noexcept nogil
        void spread_points(const Grid*, const float*, Py_ssize_t) noexcept nogil
        double read_slopes(const Grid*, const float*, Py_ssize_t, float, float*) noexcept nogil
        double squared_distance_to_floats(const double*, const float*, Py_ssize_t) noexcept nogil
        void pack_strip(const Window*, const Adjustment*, char*, const Window*) noexcept nogil
        void round_strip(const char*, Py_ssize_t, Py_ssize_t, float, char*) noexcept nogil
        void add_strip_products(Arithmetic, const Window*, const char*, Py_ssize_t, double*,
                                Py_ssize_t) noexcept nogil
        void bisect_eigenvalues(const double*, const double*, Py_ssize_t, Py_ssize_t, Py_ssize_t,
                                double*) noexcept nogil

cdef const Kernels* kernels
