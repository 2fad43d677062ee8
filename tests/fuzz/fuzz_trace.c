/* SPDX-License-Identifier: BSD-3-Clause */
/* One part is a trace of any format. More are Chakra's: a file of groups, and one for each rank. */
#include <unistd.h>

#include "rehearse.h"
#include "scene.h"

#define RANKS 4
#define PROFILE(keys) "format = 1;\njobs = { j = { pattern = \"trace\"; " keys " }; };\n"
#define BYTES(text) fwrite((text), 1, sizeof(text) - 1, seed_stream())

/* Chakra's messages, each after its length. */
/* clang-format off */
#define HEADER "\x03\x0a\x01" "1"
#define INTEGER_8(name, value) "\x52\x0c\x0a\x08" name "\x48" value
#define INTEGER_9(name, value) "\x52\x0d\x0a\x09" name "\x48" value
#define SIZE INTEGER_9("comm_size", "\x40")
#define KERNEL(id, after) "\x08\x08" id "\x18\x04\x38\x02\x28" after
#define COLLECTIVE(id, type) \
	"\x30\x08" id "\x18\x07" INTEGER_9("comm_type", type) SIZE \
	"\x52\x0c\x0a\x07" "pg_name" "\x58\x81\x00"
#define SEND(id, peer) "\x21\x08" id "\x18\x05" INTEGER_8("comm_dst", peer) SIZE
#define RECEIVE(id, peer) "\x21\x08" id "\x18\x06" INTEGER_8("comm_src", peer) SIZE
#define GROUPS(id) \
	"\x3f\x08" id "\x18\x01\x12\x12" "process_group:init" "\x42\x25\x0a\x23" \
	"['[{\"pg_name\": \"1\", \"ranks\": []}]']"

/* clang-format on */

static bool run(struct bytes input)
{
	const struct bytes first = next_part(&input);
	const char *profile = input.at == NULL ? PROFILE("file = \"t\";")
					       : PROFILE("file = \"r\"; groups = \"t\";");

	save("t", first);
	for (char name[] = "r.0.et"; name[2] < '0' + RANKS; name[2]++) {
		if (input.at != NULL)
			save(name, next_part(&input));
		else
			unlink(name);
	}
	return rehearse(&(struct weir_spec_source){
		.lab_text = SMALL_LAB "fabric = { topology = \"star\"; hosts = 4; };\n"
				      "defaults = { mac_entries = 32; resolve = false; };\n",
		.profile_path = save("profile.cfg",
				     (struct bytes){(const uint8_t *)profile, strlen(profile)}),
	});
}

static void seed(void)
{
	BYTES(HEADER GROUPS("\x09") KERNEL("\x01", "\x02") COLLECTIVE("\x02", "\x02"));
	add_seed();
	BYTES("{\"1\": [1, 0]}" SEPARATOR);
	BYTES(HEADER SEND("\x01", "\x01") KERNEL("\x02", "\x01") COLLECTIVE("\x03", "\x05"));
	BYTES(SEPARATOR HEADER RECEIVE("\x01", "\x00") COLLECTIVE("\x02", "\x05"));
	add_seed();
	ADD_SEED("MICRO\n1\nt -1 1 NONE 0 1 NONE 0 1 ALLTOALL 4096 1\n");
	ADD_SEED("HYBRID_TRANSFORMER model_parallel_NPU_group: 1 ep: 2 pp: 2 all_gpus: 4 "
		 "checkpoint_initiates: 0 pp_comm: 64\n2\n"
		 "grad_norm -1 5 ALLGATHER 64 1 NONE 0 1 REDUCESCATTER_DP_EP 64 100\n"
		 "embedding_layer -1 5 ALLREDUCE 8 1 ALLTOALL_EP 90 1 BROADCAST 9 100\n");
	ADD_SEED("[rank0 ~ rank1]\n"
		 "comm_type,comm_group,comm_group_size,msg_size,stage,additional,count\n"
		 "CommType.all_reduce,CommGroup.tp_group,2,8,init,,2\nCommType.epoch_end\n"
		 "CommType.isend,CommGroup.pp_group,1,64,forward,send_next,1\n"
		 "CommType.barrier,CommGroup.all,4,None,step,,1\n[ pp_stage1: [rank2, rank3] ]\n"
		 "CommType.irecv,CommGroup.pp_group,1,64,forward,recv_prev,1\n"
		 "CommType.computation,None,None,900,forward,,1\n"
		 "CommType.reduce,CommGroup.ep_group,1,8,step,,1\n"
		 "CommType.barrier,CommGroup.all,4,None,step,,1\n");
}

const struct target target = {.seed = seed, .run = run};
