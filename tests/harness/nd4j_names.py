"""The names of ND4J's SameDiff, by the section of from-nd4j.md that must have them."""

NAMES = {
    "On the graph itself": """
        all any argmax argmin batch_mmul cast_to concat cumprod cumsum dot dynamic_partition dynamic_stitch
        eq expand_dims fill gather gather_nd gt gte identity invert_permutation is_numeric_tensor linspace
        lt lte match_condition match_condition_count max mean merge min mmul neq norm1 norm2 normmax one_hot
        ones_like permute prod range rank replace_where reshape reverse reverse_sequence scalar_floor_mod
        scalar_max scalar_min scalar_set scatter_add scatter_div scatter_max scatter_min scatter_mul
        scatter_sub scatter_update segment_max segment_mean segment_min segment_prod segment_sum
        sequence_mask shape size size_at slice split squared_norm squeeze stack standard_deviation
        strided_slice sum switch_op tensor_mmul tile transpose unsorted_segment_max unsorted_segment_mean
        unsorted_segment_min unsorted_segment_prod unsorted_segment_sqrt_n unsorted_segment_sum unstack
        variance zeros_like
    """,
    "math": """
        abs acos acosh add amax amean amin and_ asin asinh asum atan atan2 atanh bit_shift bit_shift_right
        bit_shift_rotl bit_shift_rotr ceil clip_by_avg_norm clip_by_norm clip_by_value confusion_matrix cos
        cosh cosine_distance cosine_similarity count_non_zero count_zero cross cube diag diag_part div
        embedding_lookup entropy erf erfc euclidean_distance exp expm1 eye first_index floor floor_div
        floor_mod hamming_distance iamax iamin is_finite is_infinite is_max is_nan is_non_decreasing
        is_strictly_increasing jaccard_distance last_index list_diff log log1p log_entropy log_sum_exp
        manhattan_distance matrix_determinant matrix_inverse max merge_add merge_avg merge_max
        merge_max_index meshgrid min mod moments mul neg normalize_moments or_ pow rational_tanh rdiv
        reciprocal rectified_tanh round rsqrt rsub set_diag shannon_entropy sign sin sinh sqrt square
        squared_difference standardize step sub tan tanh trace xor zero_fraction
    """,
    "nn": """
        batch_norm bias_add crelu dot_product_attention dropout elu gelu hard_sigmoid hard_tanh
        hard_tanh_derivative layer_norm leaky_relu leaky_relu_derivative linear log_sigmoid log_softmax
        multi_head_dot_product_attention pad precise_gelu prelu relu relu6 relu_layer selu sigmoid
        sigmoid_derivative softmax softmax_derivative softplus softsign softsign_derivative swish tanh
    """,
    "cnn": """
        avg_pooling2d avg_pooling3d batch_to_space col2im conv1d conv2d conv3d deconv2d deconv3d
        depth_to_space depthwise_conv2d dilation2d extract_image_patches im2col local_response_normalization
        max_pool_with_argmax max_pooling2d max_pooling3d separable_conv2d space_to_batch space_to_depth
        upsampling2d upsampling3d
    """,
    "rnn": """
        gru gru_cell lstm_cell lstm_layer lstmblock sru sru_cell
    """,
    "loss": """
        absolute_difference cosine_distance hinge_loss huber_loss l2_loss log_loss log_poisson
        mean_pairwise_squared_error mean_squared_error sigmoid_cross_entropy softmax_cross_entropy
        sparse_softmax_cross_entropy weighted_cross_entropy_with_logits
    """,
    "random": """
        bernoulli binomial exponential log_normal normal normal_truncated uniform
    """,
    "linalg": """
        cholesky cross diag diag_part logdet lstsq lu matmul matrix_band_part mmul qr solve svd tri
        triangular_solve triu
    """,
    "bitwise": """
        and_ bit_rotl bit_rotr bit_shift bit_shift_right bits_hamming_distance left_shift left_shift_cyclic
        or_ right_shift right_shift_cyclic xor
    """,
    "image": """
        adjust_contrast adjust_hue adjust_saturation crop_and_resize extract_image_patches hsv_to_rgb
        image_resize non_max_suppression random_crop rgb_to_hsv rgb_to_yiq rgb_to_yuv yiq_to_rgb yuv_to_rgb
    """,
    "SDVariable's ops": """
        add sub mul div rsub rdiv fdiv mod pow neg squared_difference mmul dot lt lte gt gte eq neq sum mean
        std prod min max norm1 norm2 normmax argmax argmin reshape permute rank shape cast_to get
    """,
    "SDVariable": """
        name data_type get_shape get_arr set_array eval gradient mark_as_loss rename add_control_dependency
        VariableType
    """,
    "SameDiff": """
        create placeholder var constant zero one scalar get_variable has_variable variables variable_map
        inputs outputs ops dup summary current_name_scope get_loss_variables get_listeners set_outputs
        rename_variable convert_to_constant convert_to_constants convert_to_variable convert_to_variables
        convert_data_types associate_array_with_variable with_name_scope get_variables_in_scope
        get_ops_in_scope output output_single output_all output_batches batch_output set_loss_variables
        add_loss_variable calculate_gradients calculate_gradients_and_outputs create_grad_function grad
        if_cond while_loop tensor_array define_function save load as_flat_buffers as_flat_file
        from_flat_buffers from_flat_file import_frozen_tf set_training_config fit evaluate evaluate_multiple
        set_listeners add_listeners
    """,
    "Training": """
        updater data_set_feature_mapping data_set_label_mapping mark_labels_unused
        data_set_feature_mask_mapping data_set_label_mask_mapping l1 l2 weight_decay regularization minimize
        train_evaluation validation_evaluation iteration_count epoch_count DataSet MultiDataSet loss_curve
        training_eval validation_eval Sgd Nesterovs Adam AdaMax Nadam AMSGrad AdaGrad RmsProp AdaDelta NoOp
        FixedSchedule ExponentialSchedule InverseSchedule PolySchedule SigmoidSchedule StepSchedule
        MapSchedule CycleSchedule RampSchedule Evaluation EvaluationBinary EvaluationCalibration
        RegressionEvaluation ROC ROCBinary ROCMultiClass
    """,
    "Listeners": """
        is_active required_variables operation_start operation_end epoch_start epoch_end validation_done
        iteration_start iteration_done pre_op_execution op_execution activation_available pre_update
        CONTINUE STOP TRAINING TRAINING_VALIDATION INFERENCE EVALUATION ScoreListener HistoryListener
        CheckpointListener ProfilingListener OpBenchmarkListener ExecDebuggingListener ArraySavingListener
        UIListener
    """,
}
