# tranchectl submit --wait backup.yaml SOURCE=/srv/data TARGET=/mnt/backup
#
# SOURCE has the folders orders, people and stock. Every step is safe to run again, so the job goes on by
# itself after a crash or a reboot.
description: Back up three folders from one snapshot
lock: backup
repeatable: true
params:
  SOURCE: {type: path, description: The folder to back up}
  TARGET: {type: path, description: Where backups are kept}
  SCRATCH: {type: path, default: /var/tmp/backup, description: For the snapshot and the dumps}
  KEEP: {type: integer, default: 7, min: 1, description: How many backups to keep}
  UPLOAD: {default: cp, description: A program that copies a file to a folder}
env:
  SNAPSHOT: ${SCRATCH}/snapshot-${batch.id}
  DUMPS: ${SCRATCH}/dumps-${batch.id}
  BACKUP: ${TARGET}/backup-${strftime(batch.submitted, '%Y%m%d-%H%M%S')}-${lpad(batch.id, 9, '0')}
steps:
  - try:
      # With btrfs, LVM or ZFS, take a real snapshot here.
      - name: snapshot
        shell: |
          rm -rf "$SNAPSHOT"
          mkdir -p "$DUMPS"
          cp -a --reflink=auto "$SOURCE" "$SNAPSHOT"
      - name: dump
        for-each:
          items: [orders, people, stock]
          parallel: 2
          steps:
            - name: pack
              shell: |
                tar -C "$SNAPSHOT" -czf "$DUMPS/$ITEM.tar.gz" "$ITEM"
                cd "$DUMPS"
                sha256sum "$ITEM.tar.gz" >"$ITEM.sha256"
      - name: upload
        retry: {times: 5, delay: 200ms}
        shell: |
          mkdir -p "$BACKUP"
          for file in "$DUMPS"/*; do "$UPLOAD" "$file" "$BACKUP"; done
          sync -f "$BACKUP"
      - name: verify
        shell: |
          cd "$BACKUP"
          sha256sum --check --quiet orders.sha256 people.sha256 stock.sha256
          touch verified
          echo "path=$BACKUP" >>"$TRANCHE_OUTPUT"
      # Only verified backups count, so a row of bad nights cannot push out the last good one.
      - name: prune
        shell: |
          cd "$TARGET"
          printf '%s\n' backup-*/verified | head -n "-$KEEP" | while read -r old; do rm -r "${old%/*}"; done
    finally:
      - name: release
        shell: rm -rf "$SNAPSHOT" "$DUMPS"
    # The snapshot is gone after a failure, so a restart must take a new one.
    on-restart: redo
outputs:
  backup: steps.verify.path
