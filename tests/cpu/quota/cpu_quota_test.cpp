// The library hides this function, so the test is linked with a copy of its own.
#include "platform/linux/cpu_quota.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace {

int64_t quota_with(const std::map<std::string, std::string>& files) {
  std::string name = testing::TempDir() + "strida_quota_XXXXXX";
  const std::filesystem::path root = mkdtemp(name.data());
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << "\n";
  }
  const int64_t quota = strida::platform::cpu_quota((root / "membership").c_str(), root.c_str());
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuQuota, IsTheLowestOfTheGroupAndThoseAboveIt) {
  EXPECT_EQ(quota_with({{"membership", "0::/system.slice/a.service/b"},
                        {"system.slice/cpu.max", "800000 100000"},
                        {"system.slice/a.service/cpu.max", "250000 100000"},
                        {"system.slice/a.service/b/cpu.max", "max 100000"},
                        {"system.slice/other.service/cpu.max", "100000 100000"}}),
            3);
}

TEST(CpuQuota, FollowsTheCpuControllerOfVersionOne) {
  EXPECT_EQ(quota_with({{"membership", "5:cpuset:/other\n4:cpuacct,cpu:/jobs/7"},
                        {"cpu/other/cpu.cfs_quota_us", "100000"},
                        {"cpu/other/cpu.cfs_period_us", "100000"},
                        {"cpu/jobs/cpu.cfs_quota_us", "-1"},
                        {"cpu/jobs/cpu.cfs_period_us", "100000"},
                        {"cpu/jobs/7/cpu.cfs_quota_us", "200000"},
                        {"cpu/jobs/7/cpu.cfs_period_us", "50000"}}),
            4);
}

TEST(CpuQuota, InAContainerIsTheRoots) {
  EXPECT_EQ(quota_with({{"membership", "0::/hidden"}, {"cpu.max", "50000 100000"}}), 1);
  EXPECT_EQ(quota_with({{"membership", "0::/"}, {"cpu.max", "max 100000"}}), INT64_MAX);
  EXPECT_EQ(quota_with({}), INT64_MAX);
}

}  // namespace
