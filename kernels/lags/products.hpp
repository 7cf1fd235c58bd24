#pragma once

#include "kernels/lags/kernel.hpp"

/// The stages of AddProductsKernel, for both devices. Each is a matrix of independent cells.
namespace gpuproc::lags {

GPUPROC_HOST_DEVICE int larger(int a, int b) { return a > b ? a : b; }
GPUPROC_HOST_DEVICE int smaller(int a, int b) { return a < b ? a : b; }
GPUPROC_HOST_DEVICE Complex128 in_double(Complex64 z) { return {z.re, z.im}; }

/// Calls visit(time, x, x a lag later, whether both are lit) for each time that was sent.
template <class Visit>
GPUPROC_HOST_DEVICE void for_each_sent(const LagGrid& grid, const Complex64* sent, Index lag,
                                       const Visit& visit) {
  // A GPU then waits for several loads at once.
  constexpr int kTogether = 8;
  const int later = grid.lags[lag].samples;
  for (int first = 0; first < grid.sent_times; first += kTogether) {
    Complex64 x[kTogether][2];
    for (int i = 0; i < kTogether; ++i) {
      const int time = smaller(first + i, grid.sent_times - 1);
      x[i][0] = sent[time];
      x[i][1] = sent[time + later];
    }
    for (int i = 0; i < kTogether; ++i) {
      const Complex64 a = x[i][0];
      const Complex64 b = x[i][1];
      if (first + i < grid.sent_times)
        visit(first + i, a, b, (a.re != 0 || a.im != 0) && (b.re != 0 || b.im != 0));
    }
  }
}

/// One group at one lag.
struct Pattern {
  GPUPROC_HOST_DEVICE Pattern(const AddProductsKernel& job, Index number, Index lag)
      : group(job.batch.groups[number]),
        edges(job.grid.edges),
        sent_times(job.grid.sent_times),
        lit_before(job.scratch.lit_before + (number * job.grid.lag_count + lag) * (sent_times + 1)),
        runs(job.scratch.runs + (number * job.grid.lag_count + lag)),
        weights(job.scratch.weights + (number * job.grid.lag_count + lag) * job.grid.times) {}

  /// How many lit times lie at least `delay` before `time`. A gate's ambiguity is the difference of
  /// the running sums at its two edges' counts.
  [[nodiscard]] GPUPROC_HOST_DEVICE int lit_beyond(int time, int delay) const {
    return lit_before[smaller(larger(time - delay + 1, 0), sent_times)];
  }

  /// Calls visit(begin, end) for the times within those two at which `gate` may be lit.
  template <class Visit>
  GPUPROC_HOST_DEVICE void for_each_stretch(Index gate, int begin, int end,
                                            const Visit& visit) const {
    GPUPROC_SHORT_LOOP
    for (int run = 0; run < runs->count; ++run) {
      const int from = larger(begin, runs->begins[run] + edges[gate]);
      const int to = smaller(end, runs->ends[run] + edges[gate + 1] - 1);
      if (from >= to) continue;
      visit(from, to);
      begin = to;
    }
  }

  PulseGroup group;
  const int* edges;
  int sent_times;
  int* lit_before;
  LitRuns* runs;
  float* weights;
};

GPUPROC_HOST_DEVICE Complex128* running_of(const AddProductsKernel& job, Index lag, Index place) {
  return job.scratch.running + (lag * job.batch.pulses + place) * (job.grid.most_lit + 1);
}

GPUPROC_HOST_DEVICE Complex128* moments_of(const AddProductsKernel& job, Index place, Index lag) {
  return job.scratch.moments + (place * job.grid.lag_count + lag) * job.grid.moment_values();
}

struct FindLitTimes {
  AddProductsKernel job;
  [[nodiscard]] Extent cells() const { return {job.batch.group_count, job.grid.lag_count}; }

  GPUPROC_HOST_DEVICE void operator()(Index group, Index lag) const {
    constexpr int kShortPause = 8;
    const Pattern pattern(job, group, lag);
    const Complex64* sent =
        job.batch.sent + job.batch.order[pattern.group.begin] * job.grid.sent_stride();
    LitRuns& runs = *pattern.runs;
    int count = 0;
    int lit = 0;
    int last = 0;
    for_each_sent(job.grid, sent, lag, [&](int time, Complex64, Complex64, bool is_lit) {
      pattern.lit_before[time] = lit;
      if (!is_lit) return;
      ++lit;
      if (count == 0 || (time - last > kShortPause && count < LitRuns::kMost)) {
        runs.begins[count++] = time;
      }
      runs.ends[count - 1] = time + 1;
      last = time;
    });
    pattern.lit_before[pattern.sent_times] = lit;
    runs.count = count;
  }
};

/// A product counts if its nearest scatterer is within the gates, or just beyond them. A nearer one
/// is not among the unknowns, and its echo would be taken for theirs.
struct WeighProducts {
  AddProductsKernel job;
  [[nodiscard]] Extent cells() const {
    return {Index{job.batch.group_count} * job.grid.lag_count, job.grid.times};
  }

  GPUPROC_HOST_DEVICE void operator()(Index row, Index column) const {
    const LagGrid& grid = job.grid;
    const Index lag = row % grid.lag_count;
    const Pattern pattern(job, row / grid.lag_count, lag);
    const auto time = static_cast<int>(column);
    const int* places =
        job.batch.places + job.batch.order[pattern.group.begin] * grid.sample_stride() + time;
    const int first = places[0];
    const int second = places[grid.later(lag)];
    const int from_first_gate = pattern.lit_beyond(time, grid.edges[0]);
    const bool counts =
        time >= pattern.group.first_time && time < pattern.group.end_time && first >= 0 &&
        second >= 0 && pattern.lit_beyond(time, -grid.sent_lead) == from_first_gate &&
        pattern.lit_beyond(time, grid.edges[grid.nearest_gates] + 2) < from_first_gate;
    const double* inverse = job.batch.inverse_powers;
    pattern.weights[time] = counts ? static_cast<float>(inverse[first] * inverse[second]) : 0;
  }
};

struct SumCodeProducts {
  AddProductsKernel job;
  [[nodiscard]] Extent cells() const { return {job.batch.pulses, job.grid.lag_count}; }

  GPUPROC_HOST_DEVICE void operator()(Index place, Index lag) const {
    const Complex64* sent = job.batch.sent + job.batch.order[place] * job.grid.sent_stride();
    Complex128* running = running_of(job, lag, place);
    Complex128 sum{};
    *running = sum;
    for_each_sent(job.grid, sent, lag, [&](int, Complex64 first, Complex64 later, bool is_lit) {
      if (!is_lit) return;
      sum = sum + conj(in_double(first)) * in_double(later);
      *++running = sum;
    });
  }
};

struct SumMoments {
  AddProductsKernel job;
  [[nodiscard]] Extent cells() const {
    return {Index{job.batch.groups_with_moments} * job.grid.lag_count, job.grid.moment_values()};
  }

  GPUPROC_HOST_DEVICE void operator()(Index row, Index column) const {
    const Index lag = row % job.grid.lag_count;
    const Pattern pattern(job, row / job.grid.lag_count, lag);
    const int stride = job.grid.most_lit + 1;
    const int i = static_cast<int>(column) / stride;
    const int j = static_cast<int>(column) - i * stride;
    const int lit = pattern.lit_before[pattern.sent_times];
    if (j > lit || (i > lit && i < stride)) return;
    const Complex128* running = running_of(job, lag, pattern.group.begin);
    const Index pulses = pattern.group.end - pattern.group.begin;
    Complex128 sum{};
    if (i == stride) {
      for (Index p = 0; p < pulses; ++p) sum = sum + running[p * stride + j];
    } else {
      for (Index p = 0; p < pulses; ++p) {
        sum = sum + conj(running[p * stride + i]) * running[p * stride + j];
      }
    }
    moments_of(job, pattern.group.moments, lag)[column] = sum;
  }
};

/// What the two devices' sums of the right side share. A cell is a gate, or the background, of one
/// slice and lag. Products of samples are in single precision: that only changes the data in their
/// last bit, as every gate gets the same product.
struct RightSides {
  AddProductsKernel job;
  [[nodiscard]] Extent cells() const {
    return {Index{job.batch.slices} * job.grid.lag_count, job.grid.gates + 1};
  }

  /// Calls visit(pattern, begin, end) for the pulses that each group has in the row's slice.
  template <class Visit>
  GPUPROC_HOST_DEVICE void for_each_group(Index row, const Visit& visit) const {
    const LagBatch& batch = job.batch;
    const Index slice = row / job.grid.lag_count;
    const auto begin = static_cast<int>(batch.pulses * slice / batch.slices);
    const auto end = static_cast<int>(batch.pulses * (slice + 1) / batch.slices);
    int group = 0;
    for (int high = batch.group_count - 1; group < high;) {
      const int middle = (group + high) / 2;
      batch.groups[middle].end > begin ? high = middle : group = middle + 1;
    }
    for (; group < batch.group_count && batch.groups[group].begin < end; ++group) {
      const Pattern pattern(job, group, row % job.grid.lag_count);
      visit(pattern, larger(begin, pattern.group.begin), smaller(end, pattern.group.end));
    }
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE const Complex64* samples_of(int place) const {
    return job.batch.samples + job.batch.order[place] * job.grid.sample_stride();
  }
};

/// A cell is one entry of a system's right side.
struct AddToRightSides {
  AddProductsKernel job;
  [[nodiscard]] Extent cells() const { return {job.grid.lag_count, job.grid.gates + 1}; }

  GPUPROC_HOST_DEVICE void operator()(Index lag, Index gate) const {
    const LagGrid& grid = job.grid;
    const BandSystem q{job.systems + grid.lags[lag].offset, grid.gates, grid.lags[lag].width};
    Complex128 sum{};
    for (Index slice = 0; slice < job.batch.slices; ++slice) {
      sum = sum + job.scratch.right_sides[(slice * grid.lag_count + lag) * (grid.gates + 1) + gate];
    }
    q.row(gate)[q.width + 1] = q.row(gate)[q.width + 1] + sum;
  }
};

/// A cell is an entry of a matrix's row: one of its band, or its border.
struct AddToMatrices {
  AddProductsKernel job;
  [[nodiscard]] Extent cells() const {
    return {Index{job.grid.lag_count} * (job.grid.gates + 1), job.grid.widest_band + 1};
  }

  GPUPROC_HOST_DEVICE void operator()(Index row, Index column) const {
    const LagGrid& grid = job.grid;
    const Index lag = row / (grid.gates + 1);
    const Index gate = row - lag * (grid.gates + 1);
    const BandSystem q{job.systems + grid.lags[lag].offset, grid.gates, grid.lags[lag].width};
    const bool background = gate == grid.gates;
    const bool in_band = column < q.band_of(gate);
    const bool in_border = column == q.width && (background || !grid.decode);
    if (!in_band && !in_border) return;
    Complex128 sum{};
    for (int group = 0; group < job.batch.group_count; ++group) {
      const Pattern pattern(job, group, lag);
      sum = sum + (in_band      ? of_two_gates(pattern, lag, gate, gate + column)
                   : background ? of_background(pattern)
                                : with_background(pattern, lag, gate));
    }
    q.row(gate)[column] = q.row(gate)[column] + sum;
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE Complex128 of_two_gates(const Pattern& pattern, Index lag,
                                                            Index gate, Index other) const {
    const PulseGroup& group = pattern.group;
    const Index stride = job.grid.most_lit + 1;
    const Complex128* moments = group.moments < 0 ? nullptr : moments_of(job, group.moments, lag);
    Complex128 sum{};
    const auto add = [&](int from, int to) {
      struct Lit {
        int near;
        int far;
      };
      const auto lit = [&](int time, Index own) {
        return Lit{pattern.lit_beyond(time, pattern.edges[own]),
                   pattern.lit_beyond(time, pattern.edges[own + 1])};
      };
      // This loop has no branch, so that a GPU can wait for several turns' loads at once.
      for (int time = from; time < (moments != nullptr ? to : from); ++time) {
        const Lit a = lit(time, gate);
        const Lit b = lit(time, other);
        const Complex128* near = moments + a.near * stride;
        const Complex128* far = moments + a.far * stride;
        sum = sum + ((near[b.near] - near[b.far]) - (far[b.near] - far[b.far])) *
                        double{pattern.weights[time]};
      }
      for (int time = from; moments == nullptr && time < to; ++time) {
        const Lit a = lit(time, gate);
        const Lit b = lit(time, other);
        if (pattern.weights[time] == 0 || a.near == a.far || b.near == b.far) continue;
        Complex128 term{};
        GPUPROC_SHORT_LOOP
        for (int place = group.begin; place < group.end; ++place) {
          const Complex128* r = running_of(job, lag, place);
          term = term + conj(r[a.near] - r[a.far]) * (r[b.near] - r[b.far]);
        }
        sum = sum + term * double{pattern.weights[time]};
      }
    };
    pattern.for_each_stretch(gate, group.first_time, group.end_time, [&](int from, int to) {
      pattern.for_each_stretch(other, from, to, add);
    });
    return sum;
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE Complex128 with_background(const Pattern& pattern, Index lag,
                                                               Index gate) const {
    const PulseGroup& group = pattern.group;
    const Index stride = job.grid.most_lit + 1;
    const bool summed = group.moments >= 0;
    const Complex128* first = summed ? moments_of(job, group.moments, lag) + stride * stride
                                     : running_of(job, lag, group.begin);
    const Index rows = summed ? 1 : group.end - group.begin;
    Complex128 sum{};
    pattern.for_each_stretch(gate, group.first_time, group.end_time, [&](int from, int to) {
      for (int time = from; time < to; ++time) {
        const Complex128* near = first + pattern.lit_beyond(time, pattern.edges[gate]);
        const Complex128* far = first + pattern.lit_beyond(time, pattern.edges[gate + 1]);
        GPUPROC_SHORT_LOOP
        for (Index i = 0; i < rows; ++i) {
          sum = sum + conj(near[i * stride] - far[i * stride]) * double{pattern.weights[time]};
        }
      }
    });
    return sum;
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE static Complex128 of_background(const Pattern& pattern) {
    double sum = 0;
    for (int time = pattern.group.first_time; time < pattern.group.end_time; ++time) {
      sum += pattern.weights[time];
    }
    return {sum * (pattern.group.end - pattern.group.begin), 0};
  }
};

/// The stages that the matrices and the right sides both need.
template <class Run>
void run_shared_stages(const AddProductsKernel& job, const Run& run) {
  run(FindLitTimes{job});
  run(WeighProducts{job});
  run(SumCodeProducts{job});
}

template <class Run>
void run_matrix_stages(const AddProductsKernel& job, const Run& run) {
  if (job.batch.groups_with_moments > 0) run(SumMoments{job});
  run(AddToMatrices{job});
}

template <class Run>
void run_right_side_stages(const AddProductsKernel& job, const Run& run) {
  run(RightSides{job});
  run(AddToRightSides{job});
}

}  // namespace gpuproc::lags
