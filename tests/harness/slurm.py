"""Real slurmctld and two slurmd, which share the container."""
from .machine import until

SETTINGS = """ClusterName=test
SlurmctldHost=%s(127.0.0.1)
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd-%%n
SlurmdPidFile=/run/slurmd-%%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,sched_min_interval=0
NodeName=n[1-2] NodeHostname=%s NodeAddr=127.0.0.1 Port=[17001-17002] CPUs=2 RealMemory=1000
PartitionName=main Nodes=ALL Default=YES
PartitionName=second Nodes=n2
"""


def start_slurm(sh, *second):
    """`sh` runs a script as root. `second` are properties for the unit of the node n2."""
    host = sh("uname -n").strip()
    # With only 127.0.0.1 on the loopback, Slurm cannot even look that up.
    sh(
        f"""mkdir -p /etc/slurm /var/spool/slurmctld; echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
        echo '{SETTINGS % (host, host)}' >/etc/slurm/slurm.conf
        ip addr add 127.0.0.2/8 dev lo; id munge || useradd -r munge
        install -d -o munge -g munge -m700 /etc/munge /var/lib/munge /var/log/munge
        runuser -u munge -- mungekey -c; systemctl start munge; systemd-run -q -u controller slurmctld -D
        systemd-run -q -u n1 slurmd -D -N n1
        systemd-run -q -u n2 {' '.join(f'-p {one}' for one in second)} slurmd -D -N n2"""
    )
    until(lambda: sh("sinfo -h -p main -t idle -o %D || true").strip() == "2", 60)
