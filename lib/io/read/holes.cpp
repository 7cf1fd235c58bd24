#include "io/read/holes.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc {
namespace {

constexpr Index kLimit = kGiB;

/// Adds a hole to those that were read; false if it was among them already.
bool insert(std::map<Index, Index>& runs, Index number) {
  const auto after = runs.upper_bound(number);
  if (after == runs.begin() || std::prev(after)->second < number) {
    runs.emplace(number, number + 1);
    return true;
  }
  Index& end = std::prev(after)->second;
  return std::exchange(end, std::max(end, number + 1)) == number;
}

}  // namespace

void Holes::expect_in(const std::string& dataset) {
  const std::scoped_lock lock(mutex_);
  expected_.insert(dataset);
}

bool Holes::are_expected_in(const std::string& dataset) {
  const std::scoped_lock lock(mutex_);
  return expected_.contains(dataset);
}

bool Holes::add(const std::string& dataset, Index total_bytes, Index unwritten_bytes) {
  const std::scoped_lock lock(mutex_);
  if (expected_.contains(dataset)) return false;
  return datasets_.emplace(dataset, Tally{total_bytes, unwritten_bytes}).second;
}

void Holes::will_read(const std::string& dataset, double share) {
  const std::scoped_lock lock(mutex_);
  const auto found = datasets_.find(dataset);
  if (found == datasets_.end()) return;
  Tally& tally = found->second;
  const double unread = (1 - std::clamp(share, 0.0, 1.0)) * static_cast<double>(tally.total);
  count(dataset, tally, tally.unwritten - static_cast<Index>(unread));
}

void Holes::did_read(const std::string& dataset, Index hole, Index hole_bytes, Index bytes) {
  if (unlimited_) return;
  const std::scoped_lock lock(mutex_);
  if (expected_.contains(dataset)) return;
  Tally& tally = datasets_.at(dataset);
  if (tally.counted >= tally.unwritten) return;
  if (insert(tally.seen, hole)) tally.touched += hole_bytes;
  tally.delivered = std::min(kHuge, tally.delivered + bytes);
  count(dataset, tally, std::min(tally.touched, tally.delivered));
}

void Holes::count(const std::string& dataset, Tally& tally, Index bytes) {
  if (unlimited_ || bytes <= tally.counted) return;
  if (counted_ + bytes - tally.counted > kLimit) {
    throw InputError(
        "{} declares {}, of which {} was never written, and the job would read more than {} of "
        "unwritten data; if its writer meant that to be the fill value, pass --allow-sparse",
        dataset, format_size(tally.total), format_size(tally.unwritten), format_size(kLimit));
  }
  counted_ += bytes - std::exchange(tally.counted, bytes);
}

}  // namespace gpuproc
