#include "io/gdal/handles.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "core/forks.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc::gdal {
namespace {

struct IdleDataset {
  const Handles* owner;
  DatasetHandle dataset;
};

constexpr Index kSpareDatasets = 8;  // Beyond two for each thread.

std::mutex idle_mutex;
[[maybe_unused]] const bool idle_mutex_survives_forks = keep_free_across_forks(idle_mutex);
std::mutex turn_mutex;
[[maybe_unused]] const bool turn_mutex_survives_forks = keep_free_across_forks(turn_mutex);
std::list<IdleDataset> idle_datasets;  // The latest first.

DatasetHandle take_idle(const Handles* owner) {
  const std::scoped_lock lock(idle_mutex);
  const auto found = std::ranges::find(idle_datasets, owner, &IdleDataset::owner);
  if (found == idle_datasets.end()) return nullptr;
  DatasetHandle dataset = std::move(found->dataset);
  idle_datasets.erase(found);
  return dataset;
}

}  // namespace

Handles::Handles(std::filesystem::path path, ContextPtr context, bool one_at_a_time)
    : path_(std::move(path)), context_(std::move(context)), one_at_a_time_(one_at_a_time) {}

Handles::~Handles() {
  while (take_idle(this)) {
  }
}

void Handles::use(const std::function<void(GDALDatasetH)>& work) {
  std::unique_lock turn(turn_mutex, std::defer_lock);
  if (one_at_a_time_) turn.lock();
  const bool was_direct = is_direct_;
  const ThreadSetting direct("GTIFF_DIRECT_IO", was_direct ? "YES" : "NO");
  const ThreadSetting own_sources("VRT_SHARED_SOURCE", "0");
  // The sidecars of a VRT's sources can name further files, which must be local too.
  const ThreadSetting no_servers("CPL_VSIL_CURL_ALLOWED_FILENAME", "none");
  DatasetHandle dataset = take_idle(this);
  if (!dataset) {
    context_->files.add(path_);
    dataset = open_raster(path_);
  }
  work(dataset.get());
  if (was_direct != is_direct_) return;
  std::list<IdleDataset> oldest;  // It is closed outside the lock.
  const std::scoped_lock lock(idle_mutex);
  idle_datasets.push_front({this, std::move(dataset)});
  if (length_of(idle_datasets) > kSpareDatasets + Index{2} * context_->pool.threads())
    oldest.splice(oldest.begin(), idle_datasets, std::prev(idle_datasets.end()));
}

}  // namespace gpuproc::gdal
