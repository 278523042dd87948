"""Adds rounds to a model: the trees of each, and the loss and derivatives that they leave."""

cimport cython
from cpython.buffer cimport PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.ref cimport PyObject
from cython.parallel cimport prange, threadid
from libc.math cimport isfinite
from libc.stdint cimport uint64_t

from pyml._core.parallel cimport Interrupt, allocate
from pyml._core.random cimport random_bits
from pyml._core.teams cimport team_size
from pyml.tree._boost.derivatives cimport Derivatives
from pyml.tree._boost.growth.grower cimport Grower
from pyml.tree._boost.growth.grown cimport GrownTrees
from pyml.tree._boost.vector_leaves cimport VectorLeaves

from dataclasses import replace

import numpy as np

from pyml._loss.base import as_columns
from pyml._source.lockstep import side_by_side
from pyml.tree._boost.growth.grown import RECORD
from pyml.tree._boost.line_search import LeafRows, huber_steps, make_monotone

cdef Py_ssize_t WORK_PER_THREAD = 1 << 16  # histogram additions that repay waking a thread
cdef Py_ssize_t MAX_CELLS_PER_THREAD = 1 << 15  # beyond it, a histogram each overflows the cache
cdef Py_ssize_t MAX_TREES_PER_EXCHANGE = 32  # bounds the memory of the growers that take turns


@cython.final
cdef class Stage:
    """The model so far on one shard, whose table has the training rows, then any for validation."""

    cdef readonly list trees  # a store for each tree of a round
    cdef readonly object scores  # (n_outputs, n_rows)
    cdef VectorLeaves vector_leaves
    cdef object objective, settings, shard, directions
    cdef Derivatives train, validation
    cdef list growers, memory
    cdef PyObject** grower_of_thread
    cdef PyObject** store_of_output
    cdef double[:, ::1] score_view
    cdef double[:, :, ::1] sums  # for each part, what `Derivatives.update` gives
    cdef double[2] n_rows_in_all
    cdef Interrupt interrupt
    cdef Py_ssize_t n_outputs, per_round, n_trees
    cdef int n_growers
    cdef uint64_t seed
    cdef double rate, max_step
    cdef bint is_shard, searches_line

    def __init__(self, table, parts, objective, settings, shard, int threads):
        loss, n_train = objective.loss, parts[0].n_rows
        self.objective, self.settings, self.shard = objective, in_units(settings, objective), shard
        self.n_outputs, self.is_shard = loss.n_outputs, n_train < shard.n_rows_in_all[0]
        self.per_round = 1 if settings.vector_leaves else self.n_outputs
        self.seed, self.n_trees = settings.seed, settings.first_round * self.per_round
        self.rate, self.max_step = settings.learning_rate * objective.step_unit, loss.max_step
        self.searches_line = loss.quantiles is not None
        if settings.directions is not None:
            self.directions = settings.directions[table.bins.columns]
        self.score_view = self.scores = np.empty((self.n_outputs, table.n_rows))
        self.scores[:, :n_train] = parts[0].scores(objective.start).T
        self.train = Derivatives(objective, parts[0], self.scores, 0, True, threads)
        if len(parts) > 1:
            self.scores[:, n_train:] = parts[1].scores(objective.start).T
            self.validation = Derivatives(objective, parts[1], self.scores, n_train, False, threads)
        self.n_rows_in_all = [shard.n_rows_in_all[0], max(shard.n_rows_in_all[1:], default=1)]
        self.sums = np.zeros((2, self.n_outputs, 4))
        if settings.vector_leaves:
            self.vector_leaves = VectorLeaves(self.train, self.scores, self.settings, self.rate,
                                              self.max_step)
        self.trees = [GrownTrees() for _ in range(self.per_round)]
        self.growers = self.make_growers(table, parts[0], threads)
        self.n_growers, self.memory, self.interrupt = len(self.growers), [], Interrupt()
        self.grower_of_thread = borrow(self.growers, self.memory)
        self.store_of_output = borrow(self.trees, self.memory)

    cdef list make_growers(self, table, rows, int threads):
        cdef Py_ssize_t n_additions = rows.n_rows * table.n_features + 16 * table.n_cells
        cdef Py_ssize_t count = 1
        threads = min(threads, 1 + self.per_round * n_additions // WORK_PER_THREAD)
        if self.is_shard:  # they take turns, so that their trees can share each exchange
            count = min(self.per_round, MAX_TREES_PER_EXCHANGE)
        elif (not self.searches_line and table.n_cells <= MAX_CELLS_PER_THREAD
              and (self.per_round >= 2 * threads or self.per_round == threads)):
            count, threads = threads, 1  # each thread grows whole trees
        return [Grower(table, self.settings, rows.n_rows, rows.weights, threads,
                       self.shard.first_rows[0], self.shard.n_rows_in_all[0],
                       self.shard.effective_rows)
                for _ in range(count)]

    def leaf_vectors(self):
        """What the leaves' values point to, if they hold vectors."""
        return None if self.vector_leaves is None else self.vector_leaves.all_vectors()

    def drop_leaf_vectors(self):
        """For a fit whose scores are wanted, but not its model."""
        if self.vector_leaves is not None:
            self.vector_leaves.vectors.size = 0

    def begin(self):
        """Evaluate the starting scores. Like `add_rounds`, this is a `Pooled` generator."""
        yield from self.update_pooled()
        self.check_sums()

    def add_rounds(self, Py_ssize_t count):
        """Returns the mean training loss and the mean validation loss after each."""
        cdef double[:, ::1] losses = np.empty((2, count))
        cdef Py_ssize_t done
        if self.is_shard or self.searches_line or self.train.is_given:
            for done in range(count):
                yield from self.add_pooled_round()
                yield from self.update_pooled()
                self.end_round(losses, done)
        else:
            with nogil:  # throughout, so that fits on other threads seldom wait for the GIL
                for done in range(count):
                    if self.interrupt.requested():
                        break
                    self.add_trees()
                    self.update()
                    self.end_round(losses, done)
        self.interrupt.reraise()
        return losses.base.tolist()

    cdef int end_round(self, double[:, ::1] losses, Py_ssize_t done) except -1 nogil:
        cdef int part
        for part in range(2):
            losses[part, done] = self.sums[part, 0, 3] / self.n_rows_in_all[part]
        self.n_trees += self.per_round
        return self.check_sums()

    cdef int check_sums(self) except -1 nogil:
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            if not isfinite(self.sums[0, k, 1] + self.sums[0, k, 2] + self.sums[0, k, 3]):
                raise ValueError(
                    "The loss or its derivatives are not finite; try a lower learning_rate.")
        return 0

    cdef void update(self) noexcept nogil:
        self.train.update(self.sums[0])
        if self.validation is not None:
            self.validation.update(self.sums[1])

    def update_pooled(self):
        if self.train.is_given:
            self.train.call_loss(self.sums[0])
            if self.validation is not None:
                self.validation.call_loss(self.sums[1])
        else:
            with nogil:
                self.update()
        if self.is_shard:
            self.sums = np.array((yield np.asarray(self.sums)))

    def add_pooled_round(self):
        if not (self.is_shard or self.searches_line):
            with nogil:
                self.add_trees()
            self.interrupt.reraise()
        elif self.vector_leaves is not None:
            yield from self.add_pooled_vector_tree(self.growers[0])
        else:
            for first in range(0, self.n_outputs, self.n_growers):
                turn = zip(self.growers, range(first, self.n_outputs))
                yield from self.add_pooled_trees(list(turn))

    cdef int add_trees(self) except -1 nogil:
        cdef Py_ssize_t k
        if self.vector_leaves is not None:
            self.add_vector_tree(<Grower>self.grower_of_thread[0])
        elif self.n_growers == 1:
            for k in range(self.n_outputs):
                self.add_tree(<Grower>self.grower_of_thread[0], k)
        else:
            for k in prange(self.n_outputs, num_threads=team_size(self.n_growers),
                            schedule="dynamic"):
                self.add_tree(<Grower>self.grower_of_thread[threadid()], k)
        return 0

    cdef int add_tree(self, Grower grower, Py_ssize_t k) except -1 nogil:
        grower.start(&self.train.gradients[k, 0], &self.train.hessians[k, 0], &self.sums[0, k, 0],
                     random_bits(self.seed, self.n_trees + k))
        return self.keep_tree(grower, k) if self.grow(grower) else 0

    cdef int add_vector_tree(self, Grower grower) except -1 nogil:
        cdef uint64_t seed = random_bits(self.seed, self.n_trees)
        self.vector_leaves.project(~seed)
        grower.start(&self.vector_leaves.gradients[0], &self.vector_leaves.hessians[0],
                     &self.vector_leaves.sums[0], seed)
        if not self.grow(grower):
            return 0
        self.vector_leaves.sum_leaves(grower)
        self.vector_leaves.add_leaves(grower)
        return (<GrownTrees>self.store_of_output[0]).append(grower)

    cdef int grow(self, Grower grower) except -1 nogil:
        """Finish the tree that was started. False if Ctrl-C came first."""
        while grower.advance():
            if self.interrupt.requested():
                return False
        return True

    def add_pooled_vector_tree(self, Grower grower):
        cdef uint64_t seed = random_bits(self.seed, self.n_trees)
        cdef VectorLeaves leaves = self.vector_leaves
        leaves.project(~seed)
        sums = yield np.asarray(leaves.sums)
        yield from grower.grow(leaves.gradients, leaves.hessians, sums, seed)
        leaves.sum_leaves(grower)
        leaves.leaf_sums = np.array((yield np.asarray(leaves.leaf_sums)))
        leaves.add_leaves(grower)
        self.trees[0].add(grower)

    def add_pooled_trees(self, list turn):
        """One tree for each (grower, output), with one exchange for all at each step."""
        cdef Py_ssize_t k
        yield from side_by_side([
            grower.grow(self.train.gradients[k], self.train.hessians[k], self.sums[0, k],
                        random_bits(self.seed, self.n_trees + k))
            for grower, k in turn])
        if self.searches_line:
            yield from side_by_side([self.search_line(grower, k) for grower, k in turn])
        for grower, k in turn:
            self.keep_tree(grower, k)

    def search_line(self, Grower grower, Py_ssize_t k):
        """Replace the leaves' Newton steps, in the same units."""
        loss, unit, labelled = self.objective.loss, self.objective.step_unit, self.train.rows
        records = np.frombuffer(PyMemoryView_FromMemory(
            <char*>grower.records, grower.n_nodes * RECORD.itemsize, PyBUF_WRITE), RECORD)
        targets = as_columns(labelled.targets)
        residuals = targets[:, k % targets.shape[1]] - self.scores[k, :labelled.n_rows]
        rows = LeafRows(grower.leaves()[:labelled.n_rows], residuals, labelled.weights,
                        len(records), self.is_shard, self.train.threads)
        if loss.quadratic_widths is None:
            steps = yield from rows.quantiles(loss.quantiles[k])
        else:
            steps = yield from huber_steps(rows, unit * records["value"], records["weight"],
                                           loss.quadratic_widths[k], self.settings.reg_lambda)
        if self.directions is not None:
            steps = make_monotone(steps, records, self.directions)
        records["value"] = steps / unit

    cdef int keep_tree(self, Grower grower, Py_ssize_t k) except -1 nogil:
        """score += clip(learning_rate * step, max_step)"""
        cdef Py_ssize_t node
        for node in range(grower.n_nodes):
            grower.records[node].value = min(max(self.rate * grower.records[node].value,
                                                 -self.max_step), self.max_step)
        grower.add_leaf_values(&self.score_view[k, 0])
        return (<GrownTrees>self.store_of_output[k]).append(grower)


cdef object in_units(settings, objective):
    """The penalties as the grower needs them, whose steps are v' = v / step.

    alpha |v| + gamma = step^2 (alpha / step * |v'| + gamma / step^2)
    """
    step, row = objective.step_unit, objective.weight_unit
    return replace(settings, reg_lambda=row * settings.reg_lambda,
                   min_child_weight=row * settings.min_child_weight,
                   reg_alpha=row * settings.reg_alpha / step, gamma=row * settings.gamma / step**2)


cdef PyObject** borrow(list objects, list owner) except NULL:
    """The objects as an array that needs no GIL. The list must outlive it."""
    cdef PyObject** pointers = <PyObject**>allocate(owner, len(objects) * sizeof(PyObject*))
    for i, item in enumerate(objects):
        pointers[i] = <PyObject*>item
    return pointers
