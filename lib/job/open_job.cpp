#include "job/open_job.hpp"

#include "io/memory/array_set.hpp"
#include "io/publish/draft.hpp"
#include "job/job.hpp"
#include "job/outcome.hpp"
#include "job/record.hpp"

namespace gpuproc {
namespace {

/// The first axis of more than one place that the rows run along; empty if there is none.
std::string outermost_axis(const Layout& layout, const Dataset& dataset) {
  for (std::size_t i = dataset.layers > 1 ? 1 : 0; i < dataset.axes.size(); ++i) {
    if (layout.axis(dataset.axes[i]).size > 1) return dataset.axes[i];
  }
  return "";
}

/// The axis that all datasets have outermost, if each of its places is whole rows of them all.
std::optional<Axis> axis_to_cut(const Layout& layout) {
  const std::string name = outermost_axis(layout, layout.datasets.front());
  if (name.empty() || layout.rows % layout.axis(name).size != 0) return std::nullopt;
  const Index rows_per_place = layout.rows / layout.axis(name).size;
  const bool cuts_all = std::ranges::all_of(layout.datasets, [&](const Dataset& dataset) {
    return outermost_axis(layout, dataset) == name && rows_per_place % dataset.rows_per_entry == 0;
  });
  return cuts_all ? std::optional(layout.axis(name)) : std::nullopt;
}

/// Takes blocks of the whole output, and writes them to one that has only some `rows`.
class ShareSink final : public Sink {
 public:
  ShareSink(const Layout& whole, Range rows, std::unique_ptr<Sink> share)
      : whole_(whole), rows_(rows), share_(std::move(share)) {}

  void write(const Block& block, const std::byte* data) override {
    const Dataset& dataset = whole_.datasets.at(block.dataset);
    const Index per_layer = entries_of(dataset, {0, whole_.rows}).size();
    const Range held = entries_of(dataset, rows_);
    const Index left_out = block.entries.begin / per_layer * (per_layer - held.size()) + held.begin;
    share_->write({block.dataset, shifted(block.entries, -left_out), block.columns}, data);
  }

  void close() override { share_->close(); }

 private:
  const Layout& whole_;
  Range rows_;
  std::unique_ptr<Sink> share_;
};

}  // namespace

std::optional<std::string> why_rows_depend(const Operation& operation, Task& task) {
  if (operation.table) return "the length of its table is not known until it has run";
  const bool needs_all = std::ranges::any_of(task.passes(), [](const Pass& pass) {
    return pass.needs_input || pass.when == Pass::When::before_rows;
  });
  if (needs_all) return "each of its rows depends on all the others";
  return std::nullopt;
}

/// Lends one share's output to the passes after the rows, as if it were all of it.
class OpenJob::Passes final : public PassContext {
 public:
  Passes(OpenJob& job, const Draft& draft) : job_(job), output_(draft.reopen()) {}

  [[nodiscard]] ThreadPool& pool() const override { return job_.session_.pool(); }
  [[nodiscard]] Index max_memory() const override {
    return job_.request_.job.max_memory.value_or(256 * kMiB);
  }
  void run(const Computation& computation, Sink& sink) override {
    Pipelines(computation, {}, job_.request_.job, job_.inputs_, job_.session_)
        .run([&sink](const Pipelines::Turn& turn) { turn.fill(sink); },
             [this](double /*fraction*/) { check_stop(); });
  }
  [[nodiscard]] WrittenOutput& output() override { return *output_; }
  void check_stop() const override { pool().check_stop(); }

  void run_all() {
    for (const Pass& pass : job_.task_->passes()) {
      if (!pass.only_judges) pass.run(*this);
    }
  }

 private:
  OpenJob& job_;
  std::unique_ptr<WrittenOutput> output_;
};

OpenJob::OpenJob(Request request, const std::string& findings, Session& session,
                 const Callbacks& callbacks)
    : request_(std::move(request)),
      session_(session),
      task_(request_.make_task()),
      inputs_(counted_inputs(request_), session.pool(), request_.job.reading) {
  const Session::Visit visit(session_, device_, callbacks);
  request_.refuse_conflicts(formats::kMemory);
  if (const auto cause = why_rows_depend(*request_.operation, *task_))
    throw UsageError(About{"lazy"}, "{} cannot be lazy, as {}", request_.command(), *cause);
  if (request_.job.max_memory) inputs_.limit_memory(*request_.job.max_memory);
  open(findings);
}

void OpenJob::open(const std::string& findings) {
  if (!findings.empty()) {
    take_findings(*task_, request_, findings);
    inputs_.trust_earlier_survey();
  }
  rows_ = task_->open(inputs_);
  layout_ = rows_->layout();
  OptionRecord(*task_, request_).sign(layout_, request_);
  cut_ = axis_to_cut(layout_).value_or(cut_);
}

Range OpenJob::rows_of(Range places) const {
  const Index per_place = layout_.rows / cut_.size;
  return {places.begin * per_place, places.end * per_place};
}

Layout OpenJob::layout_of(Range places) const {
  Layout share = layout_;
  share.rows = rows_of(places).size();
  for (Axis& axis : share.axes) {
    if (axis.name == cut_.name) axis = {.name = axis.name, .size = places.size()};
  }
  return share;
}

Report OpenJob::outline(const Place& output, const Callbacks& callbacks) {
  std::optional<Devices::Choice> cpu = Devices::Choice{.prefers_cpu = true};
  const Session::Visit visit(session_, cpu, callbacks);
  const log::Scope quiet(nullptr);  // What the passes say of zeros means nothing.
  const Draft draft(formats::kMemory, output, {}, {}, session_.pool());
  draft.create(layout_of({0, 1}))->close();
  Passes context(*this, draft);
  context.run_all();
  if (cut_.value) context.output().add({.axes = {cut_}})->close();
  return {.facts = {{"status", "lazy"},
                    {"command", request_.command()},
                    {"input", input_names(request_)},
                    {"cut_axis", cut_.name},
                    {"cut_size", cut_.size}},
          .axis_origins = inputs_.axis_origins()};
}

Report OpenJob::compute(Range places, const Place& output, const Callbacks& callbacks) {
  const Session::Visit visit(session_, device_, callbacks);
  session_.choose_device(rows_->effort());
  const Draft draft(formats::kMemory, output, {}, {}, session_.pool());
  Passes context(*this, draft);
  const Range rows = rows_of(places);
  ShareSink sink(layout_, rows, draft.create(layout_of(places)));
  Pipelines(*rows_, {.within = rows}, request_.job, inputs_, session_)
      .run([&sink](const Pipelines::Turn& turn) { turn.fill(sink); },
           [&context](double /*fraction*/) { context.check_stop(); });
  context.run_all();
  inputs_.verify_unchanged();
  return {.facts = {{"status", "ok"}, {"device", session_.device().name()}}};
}

}  // namespace gpuproc
