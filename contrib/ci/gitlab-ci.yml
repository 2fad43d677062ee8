# SPDX-License-Identifier: BSD-3-Clause
# For a repository of switch configurations that holds lab.cfg, which states the intent, and
# baselines/. Its runner is cabled to the switch, and has weir installed.
# Set SWITCH_FIRMWARE in the schedule, and give later stages `needs: [validate]` to block them.
validate:
  tags: [weir-bench]
  resource_group: weir-bench # one job on the bench at a time
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - >
      weir-nightly --output results lab.cfg baselines --
      --label "configuration=$CI_COMMIT_SHA" --label "firmware=${SWITCH_FIRMWARE:-unknown}"
  artifacts:
    when: always
    paths: [results/]
    reports:
      junit: results/*.xml
