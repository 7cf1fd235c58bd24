#include "ops/polsar/coherence/known_phase.hpp"

#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc::polsar {
namespace {

/// In double precision, as the phase of a path may be millions of radians.
Complex64 undoing(double phase) { return narrowed({std::cos(phase), -std::sin(phase)}); }

class Flattened final : public Source {
 public:
  Flattened(const SourcePtr& image, SourcePtr phases, Index date, ThreadPool& pool)
      : Source({image->name(), image->shape(), native_encoding(ElementType::complex64)}),
        image_(image),
        phases_(std::move(phases)),
        date_(date),
        pool_(pool) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    if (type != ElementType::complex64) throw InternalError("a channel is read as complex64");
    image_->read(box, type, out);
    const Index width = box.count[1];
    pool_.for_each_piece(box.count[0], divide_up(32 * kKiB, width), [&](Range rows) {
      std::vector<double> phases(rows.size() * width);
      read_box(*phases_,
               {{date_, box.start[0] + rows.begin, box.start[1]}, {1, rows.size(), width}},
               phases.data());
      Complex64* samples = reinterpret_cast<Complex64*>(out) + rows.begin * width;
      for (Index i = 0; i < length_of(phases); ++i) samples[i] = samples[i] * undoing(phases[i]);
    });
  }

  void prefetch() const override { image_->prefetch(); }
  void will_read(double share) const override { image_->will_read(share); }

 private:
  SourcePtr image_;
  SourcePtr phases_;
  Index date_;
  ThreadPool& pool_;
};

}  // namespace

void remove_phase(std::span<Scene> dates, const SourcePtr& phases) {
  const Index count = length_of(dates);
  const Extent size = dates.front().shape();
  const bool is_uniform = is_vector(phases->shape()) && element_count(phases->shape()) == count;
  if (phases->encoding().is_complex() ||
      (!is_uniform && phases->shape() != Shape{count, size.rows, size.columns})) {
    throw InputError(
        About{"remove-phase"},
        "--remove-phase takes real radians for each date, as ({0}) or ({0}, {1}, {2}), "
        "but {3} is {4} {5}",
        count, size.rows, size.columns, phases->name(), gpuproc::to_string(phases->encoding()),
        gpuproc::to_string(phases->shape()));
  }
  const std::vector<double> uniform =
      is_uniform ? read_real_vector(*phases, count) : std::vector<double>();
  for (Index date = 0; date < count; ++date) {
    Polarisation& channel = dates[date].channels.front();
    if (!is_uniform) {
      channel.source =
          std::make_shared<Flattened>(channel.source, phases, date, dates[date].context->pool);
    } else if (std::isfinite(uniform[date])) {
      channel.gain = undoing(uniform[date]);
    } else {
      throw InputError(About{"remove-phase"}, "--remove-phase: {} has no number for date {}",
                       phases->name(), date);
    }
  }
}

}  // namespace gpuproc::polsar
