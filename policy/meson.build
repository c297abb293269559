install_data('io.tranche.policy', install_dir: datadir / 'polkit-1/actions')
