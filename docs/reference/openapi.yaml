# SPDX-License-Identifier: BSD-3-Clause
openapi: 3.1.0
info:
  title: weir
  version: "1"
  license: {name: BSD-3-Clause, identifier: BSD-3-Clause}
  description: |
    The control socket of weir run, switch and gen: curl --unix-socket PATH http://weir/v1/status
    Keys end in their unit, and times are of the lab's clock. Later versions may add routes and keys.
    An unknown route is 404 and a wrong method 405, each with an Error.
servers:
  - {url: "http://weir", description: The Unix socket of --socket. The host's name is ignored.}
paths:
  /:
    get:
      operationId: getPage
      summary: The live page. Also offered over TCP. The queries "update" and "outcome" are for its own script.
      responses:
        "200": {description: OK, content: {text/html: {schema: {type: string}}}}
  /metrics:
    get:
      operationId: getMetrics
      summary: Prometheus's text format, as docs/reference/control.md lists it. Also offered over TCP.
      responses:
        "200": {description: OK, content: {text/plain: {schema: {type: string}}}}
  /v1:
    get:
      operationId: listApiRoutes
      summary: The routes that this weir has.
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ApiRoutes"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/status:
    get:
      operationId: getStatus
      summary: What runs, and its totals since the start.
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/lab:
    get:
      operationId: getLab
      summary: The lab as it is now.
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Lab"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/ports:
    get:
      operationId: listPorts
      summary: Each port, with its counters since they were last cleared.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Ports"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/queues:
    get:
      operationId: listQueues
      summary: The same by priority, with depths, watermarks, pauses and storms.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Queues"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/buffers:
    get:
      operationId: listBuffers
      summary: Each switch's buffer.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Buffers"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/watchdogs:
    get:
      operationId: listWatchdogs
      summary: Each switch's PFC watchdog.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Watchdogs"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/macs:
    get:
      operationId: listMacs
      summary: What bridges have learned.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Macs"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/routes:
    get:
      operationId: listRoutes
      summary: Routers' present routes, in a row for each next hop.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Routes"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/vxlan:
    get:
      operationId: listTenantAddresses
      summary: Tenants' subnets behind other VTEPs, and the MAC addresses of layer 2 tenants.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/TenantAddresses"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/neighbours:
    get:
      operationId: listNeighbours
      summary: What routers and hosts know by ARP and neighbour discovery.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Neighbours"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/bgp:
    get:
      operationId: listBgp
      summary: Each BGP speaker, with its sessions.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/BgpSpeakers"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/lldp:
    get:
      operationId: listLldp
      summary: Each port that speaks LLDP, with its neighbours and DCBX.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/LldpPorts"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/bfd:
    get:
      operationId: listBfd
      summary: Each port's BFD session.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/BfdSessions"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/lacp:
    get:
      operationId: listLacp
      summary: Each member of a LAG that speaks LACP.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/LacpMembers"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/qps:
    get:
      operationId: listQps
      summary: Hosts' queue pairs, and the flows at the ports of watch.qps.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Qps"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/captures:
    get:
      operationId: listCaptures
      summary: The captures that run.
      parameters: [{$ref: "#/components/parameters/Only"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Captures"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/log:
    get:
      operationId: listEvents
      summary: The latest 256 events.
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Log"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/events:
    get:
      operationId: followEvents
      summary: The same and then each new one, an Event a line, until the run ends.
      responses:
        "200": {description: OK, content: {application/x-ndjson: {schema: {type: string}}}}
        "503": {$ref: "#/components/responses/Refused"}
  /v1/counters/clear:
    post:
      operationId: clearCounters
      summary: Makes /v1/ports and /v1/queues count from zero. Nothing else changes.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                only: {type: string, description: "a node or NODE.PORT"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/watermarks/clear:
    post:
      operationId: clearWatermarks
      summary: Starts the watermark_ keys of /v1/queues and /v1/buffers from what is held now. For one port, its switch's pool is left alone.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                only: {type: string, description: "a node or NODE.PORT"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/qps/clear:
    post:
      operationId: clearQps
      summary: Has all flows of watch.qps age out. The result keeps their sums.
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/set:
    post:
      operationId: set
      summary: Changes keys of the lab, or of a profile of weir serve, all or none.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [set]
              properties:
                set: {type: array, minItems: 1, items: {type: string}, description: "each PATH=VALUE, as for --set"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        "400": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/TooEarly"}
  /v1/reload:
    post:
      operationId: reload
      summary: Reads the lab's file again, all or nothing, and forgets what was set.
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/link:
    post:
      operationId: setLink
      summary: Shuts a port, or opens it again.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [port, up]
              properties:
                port: {type: string, description: "NODE.PORT, or a host"}
                up: {type: boolean}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/captures/start:
    post:
      operationId: startCapture
      summary: Captures both directions of a port.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [port, file]
              properties:
                port: {type: string, description: "NODE.PORT, or a host"}
                file: {type: string, description: "it must not exist; relative to weir's working folder"}
                limit_bytes: {type: integer, minimum: 1, default: 1000000000}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Captures"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/captures/stop:
    post:
      operationId: stopCapture
      summary: Finishes a capture that was started here.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [port]
              properties:
                port: {type: string, description: "NODE.PORT, or a host"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Captures"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/jobs:
    get:
      operationId: getJobs
      summary: The jobs that are loaded.
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Jobs"}}}}
        "400": {$ref: "#/components/responses/Refused"}
  /v1/jobs/load:
    post:
      operationId: loadProfile
      summary: Of weir serve. Loads a profile in place of those that have no job running and no result to be read.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [file]
              properties:
                file: {type: string, description: "the profile's path; with text, it only names it, and anchors relative paths"}
                text: {type: string, description: "the profile itself"}
                set: {type: array, items: {type: string}, description: "each PATH=VALUE, as for --set"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Jobs"}}}}
        "400": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/TooEarly"}
  /v1/jobs/start:
    post:
      operationId: startJobs
      summary: Of weir serve. Starts a job, or those of the profile loaded last. They may still be starting.
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/JobName"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Jobs"}}}}
        "400": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/TooEarly"}
  /v1/jobs/stop:
    post:
      operationId: stopJobs
      summary: Of weir serve. Stops a job, or all.
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/JobName"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Jobs"}}}}
        "400": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/TooEarly"}
  /v1/jobs/result:
    post:
      operationId: takeResult
      summary: Of weir serve. Ends the run of a job's profile, or of the one started last, once no job of it is running.
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/JobName"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/RunResult"}}}}
        "400": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/TooEarly"}
components:
  parameters:
    Only: {name: only, in: query, description: A node or NODE.PORT., schema: {type: string}}
  responses:
    Refused:
      description: The request was refused.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    TooEarly:
      description: The request cannot be met yet, and should be made again.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    JobName:
      type: object
      additionalProperties: false
      properties:
        job: {type: string}
    Jobs:
      type: object
      additionalProperties: false
      required: [elapsed_s, jobs]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        truncated: {const: true}
        jobs:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, pattern, state, data_tx_frames, data_rx_frames, delivered_bytes, profile, error]
            properties:
              name: {type: string}
              pattern: {type: string}
              state: {enum: [loaded, starting, waiting, running, ended, failed]}
              data_tx_frames: {type: integer}
              data_rx_frames: {type: integer}
              delivered_bytes: {type: integer}
              profile: {type: string, description: "its path"}
              error: {type: [string, "null"], description: "why it did not finish, once its run has ended; or why that run cannot end yet"}
    RunResult:
      type: object
      additionalProperties: false
      required: [elapsed_s, result, faults, failure]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        result: {type: object, description: "as results.md describes, with its verdict. Its member page is for weir ctl, and may change"}
        faults: {type: array, items: {type: string}, description: "each --fault of weir serve"}
        failure: {type: [string, "null"], description: "why an expectation could not be tested"}
    Error:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error: {type: string, description: "one sentence that names the cause"}
    Done:
      type: object
      additionalProperties: false
      required: [elapsed_s]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        warnings: {type: array, items: {type: string}, description: "of /v1/set: keys that a node or a port has too, and keeps"}
    Counts:
      type: object
      additionalProperties: {type: integer}
    ApiRoute:
      type: object
      additionalProperties: false
      required: [method, path]
      properties:
        method: {type: string}
        path: {type: string}
    Status:
      type: object
      additionalProperties: false
      required: [elapsed_s, version, command, lab, profile, clock, slowdown, workers, changes, refused_changes,
        totals, events]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        version: {type: string}
        command: {enum: [run, switch, gen, serve]}
        lab: {type: string}
        profile: {type: [string, "null"]}
        clock: {enum: [wall, slowed]}
        slowdown: {type: number}
        workers: {type: integer}
        changes: {type: integer}
        refused_changes: {type: integer}
        totals: {$ref: "#/components/schemas/Counts"}
        events: {$ref: "#/components/schemas/Counts"}
    Lab:
      type: object
      additionalProperties: false
      required: [elapsed_s, settings, set]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        settings: {type: object, description: "the lab's keys, with every override applied"}
        set: {type: array, items: {type: string}, description: "what was set since the last reload"}
    Port:
      type: object
      additionalProperties: {type: integer, description: A counter of docs/reference/results.md.}
      required: [node, port, admin, link, speed_bps, mtu_bytes, peer, device, cleared_s, time_s, queue_bytes, paused_s,
        drops, drop_reasons, rx_frames, rx_bytes, tx_frames, tx_bytes]
      properties:
        node: {type: string}
        port: {type: string}
        admin: {enum: [up, down], description: "down if this end was shut"}
        link: {enum: [up, down]}
        speed_bps: {type: integer}
        mtu_bytes: {type: integer}
        peer: {type: [string, "null"], description: "NODE.PORT"}
        device: {type: [string, "null"]}
        cleared_s: {type: number, description: "when its counters were last cleared, or 0"}
        time_s: {type: number, description: "when it was read"}
        queue_bytes: {type: integer, description: "waiting to leave now"}
        paused_s: {type: number, description: "of the priority that was paused longest"}
        credit_wait_s: {type: number}
        drops: {type: integer}
        drop_reasons: {$ref: "#/components/schemas/Counts"}
        rx_frames: {type: integer}
        rx_bytes: {type: integer}
        tx_frames: {type: integer}
        tx_bytes: {type: integer}
    Queue:
      type: object
      additionalProperties: {type: integer, description: A counter of docs/reference/results.md.}
      required: [node, port, priority, class, lossless, paused, pausing, paused_s, cleared_s, time_s, tx_frames,
        tx_bytes, drops]
      properties:
        node: {type: string}
        port: {type: string}
        priority: {type: integer}
        class: {type: [string, "null"]}
        lossless: {type: boolean}
        paused: {type: boolean, description: "by the peer, now"}
        pausing: {type: boolean, description: "the peer, now"}
        paused_s: {type: number}
        credit_wait_s: {type: number}
        credit_bytes: {type: integer}
        available_credit_bytes: {type: integer}
        cleared_s: {type: number, description: "when its counters were last cleared, or 0"}
        time_s: {type: number, description: "when it was read"}
        tx_frames: {type: integer}
        tx_bytes: {type: integer}
        drops: {type: integer}
        stormed: {type: boolean, description: "this and the rest are of switches only"}
        watchdog: {type: boolean, description: "whether the watchdog looks at this queue"}
        queue_bytes: {type: integer}
        ingress_bytes: {type: integer, description: "in the priority group, headroom aside"}
        used_headroom_bytes: {type: integer}
        watermark_queue_bytes: {type: integer, description: "the most since the watermarks were cleared"}
        watermark_ingress_bytes: {type: integer}
        watermark_headroom_bytes: {type: integer}
        peak_queue_bytes: {type: integer, description: "the most since the start"}
        peak_ingress_bytes: {type: integer}
        peak_headroom_bytes: {type: integer}
    Buffer:
      type: object
      additionalProperties: false
      required: [node, size_bytes, cell_bytes, alpha, shared_bytes, headroom_bytes, reserved_bytes, used_shared_bytes,
        used_headroom_bytes, watermark_shared_bytes, peak_shared_bytes]
      properties:
        node: {type: string}
        size_bytes: {type: integer}
        cell_bytes: {type: integer}
        alpha: {type: number}
        shared_bytes: {type: integer}
        headroom_bytes: {type: integer}
        reserved_bytes: {type: integer}
        used_shared_bytes: {type: integer}
        used_headroom_bytes: {type: integer}
        watermark_shared_bytes: {type: integer, description: "the most since the watermarks were cleared"}
        peak_shared_bytes: {type: integer, description: "the most since the start"}
    Watchdog:
      type: object
      additionalProperties: false
      required: [node, enabled, action, detect_s, restore_s, poll_s]
      properties:
        node: {type: string}
        enabled: {type: boolean}
        action: {enum: [drop, forward, alert]}
        detect_s: {type: number}
        restore_s: {type: number}
        poll_s: {type: number}
    Mac:
      type: object
      additionalProperties: false
      required: [node, port, vlan, mac]
      properties:
        node: {type: string}
        port: {type: string}
        vlan: {type: integer}
        mac: {type: string}
    Route:
      type: object
      additionalProperties: false
      required: [node, port, prefix, ip_version, via, weight, link]
      properties:
        node: {type: string}
        port: {type: string}
        prefix: {type: string}
        ip_version: {enum: [4, 6]}
        via: {type: [string, "null"], description: "null for the port's own subnet"}
        weight: {type: integer}
        link: {enum: [up, down]}
    Neighbour:
      type: object
      additionalProperties: false
      required: [node, port, ip, ip_version, mac, origin]
      properties:
        node: {type: string}
        port: {type: string}
        ip: {type: string}
        ip_version: {enum: [4, 6]}
        mac: {type: string}
        origin: {enum: [lab, learned]}
    Lldp:
      type: object
      additionalProperties: false
      required: [node, port, neighbour_count, neighbours, ignored_frames, dcbx]
      properties:
        node: {type: string}
        port: {type: string}
        neighbour_count: {type: integer}
        neighbours: {type: array, items: {type: object}, description: "as in a result's lldp"}
        ignored_frames: {type: integer}
        dcbx: {type: [object, "null"], description: "as in a result's lldp"}
    BfdSession:
      type: object
      additionalProperties: false
      required: [node, port, state, diagnostic, neighbour_state, neighbour_diagnostic, address, neighbour, micro, tx_interval_s, detection_s, changed_s]
      properties:
        node: {type: string}
        port: {type: string}
        state: {enum: [down, init, up]}
        diagnostic: {type: string}
        neighbour_state: {enum: [admin-down, down, init, up]}
        neighbour_diagnostic: {type: string}
        address: {type: [string, "null"]}
        neighbour: {type: [string, "null"]}
        micro: {type: boolean}
        tx_interval_s: {type: number}
        detection_s: {type: [number, "null"]}
        changed_s: {type: number}
    LacpMember:
      type: object
      additionalProperties: false
      required: [node, port, lag, state, reason, actor, partner, changed_s]
      properties:
        node: {type: string}
        port: {type: string}
        lag: {type: string}
        state: {enum: [down, up]}
        reason: {type: [string, "null"]}
        actor: {type: object, description: "as in a result's lacp"}
        partner: {type: [object, "null"], description: "as in a result's lacp"}
        changed_s: {type: number}
    Qp:
      type: object
      additionalProperties: false
      required: [node, port, qpn, ip, remote_qpn, remote_ip, priority, state, next_psn, expected_psn, unacked_frames,
        delivered_bytes, paused_s, rate_bps]
      properties:
        node: {type: string}
        port: {type: string}
        qpn: {type: integer}
        ip: {type: string}
        remote_qpn: {type: integer}
        remote_ip: {type: string}
        priority: {type: integer}
        state: {enum: [idle, sending, recovering, failed]}
        next_psn: {type: integer, description: "to send"}
        expected_psn: {type: integer, description: "to receive"}
        unacked_frames: {type: integer}
        delivered_bytes: {type: integer, description: "that this end has accepted"}
        paused_s: {type: number}
        rate_bps: {type: [integer, "null"], description: "that congestion control allows"}
    Flow:
      type: object
      additionalProperties: {description: A key of a flow in docs/reference/watching.md.}
      required: [node, port, src_ip, dst_ip, dst_qpn]
      properties:
        node: {type: string}
        port: {type: string}
        src_ip: {type: string}
        dst_ip: {type: string}
        dst_qpn: {type: integer}
    Capture:
      type: object
      additionalProperties: false
      required: [node, port, file, frames, missed_frames, file_bytes]
      properties:
        node: {type: string}
        port: {type: string}
        file: {type: string}
        frames: {type: integer}
        missed_frames: {type: integer, description: "for a slow disk, or beyond the limit"}
        file_bytes: {type: integer}
    Event:
      type: object
      additionalProperties: {description: A key of its kind.}
      required: [kind]
      properties:
        kind: {type: string}
        unix_time_s: {type: number}
        time_s: {type: number, description: "the lab's clock"}
        node: {type: string}
        port: {type: string}
    ApiRoutes:
      type: object
      additionalProperties: false
      required: [elapsed_s, routes]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        routes: {type: array, items: {$ref: "#/components/schemas/ApiRoute"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    Ports:
      type: object
      additionalProperties: false
      required: [elapsed_s, ports]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        ports: {type: array, items: {$ref: "#/components/schemas/Port"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    Queues:
      type: object
      additionalProperties: false
      required: [elapsed_s, queues]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        queues: {type: array, items: {$ref: "#/components/schemas/Queue"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    Buffers:
      type: object
      additionalProperties: false
      required: [elapsed_s, buffers]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        buffers: {type: array, items: {$ref: "#/components/schemas/Buffer"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    Watchdogs:
      type: object
      additionalProperties: false
      required: [elapsed_s, watchdogs]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        watchdogs: {type: array, items: {$ref: "#/components/schemas/Watchdog"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    Macs:
      type: object
      additionalProperties: false
      required: [elapsed_s, macs]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        macs: {type: array, items: {$ref: "#/components/schemas/Mac"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    Routes:
      type: object
      additionalProperties: false
      required: [elapsed_s, routes]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        routes: {type: array, items: {$ref: "#/components/schemas/Route"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    TenantAddresses:
      type: object
      additionalProperties: false
      required: [elapsed_s, addresses]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        addresses: {type: array, items: {$ref: "#/components/schemas/TenantAddress"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    TenantAddress:
      type: object
      additionalProperties: false
      required: [node, tenant, vni, address, vtep, port]
      properties:
        node: {type: string}
        tenant: {type: string}
        vni: {type: integer}
        address: {type: string, description: "a subnet of a layer 3 tenant, or a MAC address of a layer 2 one"}
        vtep: {type: [string, "null"], description: "the far VTEP that it is behind"}
        port: {type: [string, "null"], description: "or else the node's own port that it is on"}
    Neighbours:
      type: object
      additionalProperties: false
      required: [elapsed_s, neighbours]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        neighbours: {type: array, items: {$ref: "#/components/schemas/Neighbour"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    BgpSpeakers:
      type: object
      additionalProperties: false
      required: [elapsed_s, speakers]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        speakers: {type: array, items: {$ref: "#/components/schemas/BgpSpeaker"}}
    BgpSpeaker:
      description: bgp.md explains the keys. Only a router has those that are not required.
      type: object
      additionalProperties: false
      required: [node, asn, router_id, frr_runs, frr_exits, converged, established_sessions, sessions]
      properties:
        node: {type: string}
        asn: {type: integer}
        router_id: {type: string}
        frr_runs: {type: boolean}
        frr_exits: {type: integer}
        converged: {type: boolean}
        established_sessions: {type: integer}
        sessions: {type: array, items: {$ref: "#/components/schemas/BgpSession"}}
        routes: {type: integer}
        ignored_routes: {type: integer}
        keeps_routes: {type: boolean}
        table_updates: {type: integer}
        netlink_overruns: {type: integer}
    BgpSession:
      type: object
      additionalProperties: false
      required: [port, neighbour, asn, state, received_prefixes, sent_prefixes, flaps]
      properties:
        port: {type: string}
        neighbour: {type: string, description: "its address; or if it is unnumbered, the interface"}
        asn: {type: [integer, "null"]}
        state: {enum: [idle, connect, active, opensent, openconfirm, established]}
        received_prefixes: {type: integer}
        sent_prefixes: {type: integer}
        flaps: {type: integer}
    LldpPorts:
      type: object
      additionalProperties: false
      required: [elapsed_s, ports]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        ports: {type: array, items: {$ref: "#/components/schemas/Lldp"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    BfdSessions:
      type: object
      additionalProperties: false
      required: [elapsed_s, sessions]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        sessions: {type: array, items: {$ref: "#/components/schemas/BfdSession"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    LacpMembers:
      type: object
      additionalProperties: false
      required: [elapsed_s, members]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        members: {type: array, items: {$ref: "#/components/schemas/LacpMember"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    Qps:
      type: object
      additionalProperties: false
      required: [elapsed_s, qps, flows, watched_ports, untracked_frames]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        qps: {type: array, items: {$ref: "#/components/schemas/Qp"}}
        flows: {type: array, items: {$ref: "#/components/schemas/Flow"}}
        watched_ports: {type: integer, description: "of the whole process, like the next"}
        untracked_frames: {type: integer}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    Captures:
      type: object
      additionalProperties: false
      required: [elapsed_s, captures]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        captures: {type: array, items: {$ref: "#/components/schemas/Capture"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
    Log:
      type: object
      additionalProperties: false
      required: [elapsed_s, entries]
      properties:
        elapsed_s: {type: number, description: "the lab's clock"}
        entries: {type: array, items: {$ref: "#/components/schemas/Event"}}
        truncated: {type: boolean, description: "present if the list ends at 65,536 rows"}
